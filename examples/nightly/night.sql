-- One night's work for the date $day. Running it again changes nothing, so a night that failed is simply repeated.

-- Events are sent at least once. The last copy of each counts.
INSERT OVERWRITE shop.events PARTITION (day = $day)
SELECT DISTINCT ON (event_id) event_id, user_id, happened, plan, spent
FROM raw WHERE day = $day
ORDER BY event_id, received DESC;

-- A session ends after 30 minutes without an event, or at midnight.
INSERT OVERWRITE shop.sessions PARTITION (day = $day)
WITH gaps AS (
    FROM shop.events
    SELECT *, happened - lag(happened) OVER (PARTITION BY user_id ORDER BY happened, event_id) AS gap
    WHERE day = $day
), numbered AS (
    FROM gaps
    SELECT *, count(*) FILTER (gap > INTERVAL 30 MINUTES) OVER (PARTITION BY user_id ORDER BY happened) AS session
)
SELECT user_id, min(happened), count(*), sum(spent) FROM numbered GROUP BY user_id, session;

-- A user whose plan at the end of the day is a new one gets a new row, and the row before it ends.
BEGIN;
CREATE OR REPLACE TEMP TABLE today AS
SELECT DISTINCT ON (user_id) user_id, plan FROM shop.events WHERE day = $day ORDER BY happened DESC, event_id DESC;

UPDATE shop.plans p SET valid_to = $day FROM today
WHERE p.user_id = today.user_id AND p.valid_to IS NULL AND p.valid_from < $day AND p.plan <> today.plan;

MERGE INTO shop.plans p USING today
ON p.user_id = today.user_id AND p.valid_from <= $day AND coalesce(p.valid_to > $day, true)
WHEN NOT MATCHED THEN INSERT VALUES (today.user_id, today.plan, $day, NULL);
COMMIT;

-- The report's other days stay as they are.
COPY (
    SELECT day, plan, count(*) AS sessions, sum(spent) AS spent
    FROM shop.sessions s ASOF JOIN shop.plans p ON s.user_id = p.user_id AND s.day >= p.valid_from
    WHERE day = $day GROUP BY ALL ORDER BY ALL
) TO 'report' (FORMAT parquet, PARTITION_BY (day), OVERWRITE_OR_IGNORE);
