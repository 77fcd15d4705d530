-- What stood between the run's launches and the host: none, landlock or container.
ALTER TABLE runs ADD COLUMN isolation TEXT NOT NULL DEFAULT 'none';

UPDATE runs SET isolation = 'container' WHERE executor = 'docker';
