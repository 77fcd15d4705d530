-- JSON: the guards that could not apply to the run's task. Each measured sample of the run has them as flags.
ALTER TABLE runs ADD COLUMN blind_spots TEXT NOT NULL DEFAULT '[]';
