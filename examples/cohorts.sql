-- Of the users who first came in a month, how many came in each later month?
-- The window and the distinct count both work user by user, so they share one shuffle.
SET split_rows = 25000;  -- so few rows would otherwise be one task
SET reducers = 2;

CREATE TABLE visits AS
SELECT i % 9973 AS user_id, DATE '2025-01-01' + (i % 9973 % 60 + i * i % 31)::INT AS day FROM range(50000) r(i);

SELECT strftime(first_day, '%Y-%m') AS cohort,
       date_diff('month', first_day, day) AS months_later,
       count(DISTINCT user_id) AS users
FROM (SELECT *, min(day) OVER (PARTITION BY user_id) AS first_day FROM visits)
GROUP BY ALL
ORDER BY ALL;
