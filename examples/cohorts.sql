-- Of the users who first came in a month, how many came in each later month?
-- The window and the distinct count both work user by user, so they share one shuffle.
CREATE TABLE visits AS SELECT user_id, day::DATE AS day FROM (VALUES
    (1, '2025-01-03'), (1, '2025-01-20'), (1, '2025-02-11'), (2, '2025-01-15'), (2, '2025-03-02'),
    (3, '2025-02-07'), (3, '2025-03-30'), (4, '2025-02-28')
) AS t(user_id, day);

SELECT strftime(first_day, '%Y-%m') AS cohort,
       date_diff('month', first_day, day) AS months_later,
       count(DISTINCT user_id) AS users
FROM (SELECT *, min(day) OVER (PARTITION BY user_id) AS first_day FROM visits)
GROUP BY ALL
ORDER BY ALL;
