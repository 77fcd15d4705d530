//! What a released evalk stored opens, whole, in every later one. The files in `fixtures/stored` never change.

use std::fs;

use serde_json::Value;

use crate::support::*;

/// Whether `now` holds all that `then` did. Later releases may add fields.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| holds(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        (Value::Number(now), Value::Number(then)) => {
            (now.as_f64().unwrap() - then.as_f64().unwrap()).abs() <= 1e-9 * then.as_f64().unwrap().abs()
        }
        _ => now == then,
    }
}

#[test]
fn the_first_releases_database_opens_whole() {
    let project = Project::new(LATENCY);
    write(&project.path("home/evalk.db"), fs::read(fixture("stored/0.1.db")).unwrap());
    let expected: Value = serde_json::from_slice(&fs::read(fixture("stored/0.1.json")).unwrap()).unwrap();
    assert!(holds(&project.rows().into(), &expected["export"]));
    for (command, then) in expected["commands"].as_object().unwrap() {
        assert!(holds(&project.evalk(&command.split(' ').collect::<Vec<_>>()).json(), then), "{command}");
    }
    for (table, then) in expected["counts"].as_object().unwrap() {
        assert_eq!(project.count(table), then.as_u64().unwrap(), "{table}");
    }
}
