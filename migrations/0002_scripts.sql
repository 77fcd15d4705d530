-- Script workloads. Nothing that is stored already changes, and it all reads as before.

-- The primary workload is a script. Such results stand beside those of a task's commands, and never in their place.
ALTER TABLE runs ADD COLUMN is_focused INTEGER NOT NULL DEFAULT 0;

-- A script's answers are held against the parent's once the block is over. Until then the launch counts for nothing.
ALTER TABLE launches ADD COLUMN is_compared INTEGER NOT NULL DEFAULT 0;
-- Where the first wrong answer differs.
ALTER TABLE launches ADD COLUMN difference TEXT;

-- JSON: more flags, apart from those that the first format knows.
ALTER TABLE samples ADD COLUMN caveats TEXT NOT NULL DEFAULT '[]';

DROP VIEW current_samples;

-- The result that stands for each sample: its latest, except that a fault of the host never hides a finished result
-- for the same patch.
CREATE VIEW current_samples AS
SELECT * FROM described_samples WHERE id IN (
    SELECT max(id) FROM (
        SELECT s.id, s.status, r.task_id, r.human_commit, r.is_focused, s.agent_name, s.model_name, s.sample_index,
               max(s.status <> 'infra_error') OVER (
                   PARTITION BY r.task_id, r.human_commit, r.is_focused,
                                s.agent_name, s.model_name, s.sample_index, s.patch
               ) AS patch_is_finished
        FROM samples s JOIN runs r ON r.id = s.run_id
    )
    WHERE status <> 'infra_error' OR NOT patch_is_finished
    GROUP BY task_id, human_commit, is_focused, agent_name, model_name, sample_index
);
