-- A reduce-side join: both tables are shuffled by the key, so each user meets their orders in one reducer.
-- `sqlmr explain --trace -f examples/join.sql` follows each row.
SET split_rows = 2;  -- so few rows would otherwise be one task
SET reducers = 2;
SET broadcast_bytes = 0;

CREATE TABLE users AS FROM (VALUES (1, 'Ann'), (2, 'Bo'), (3, 'Cy'), (4, 'Di')) AS t(id, name);
CREATE TABLE orders AS FROM (VALUES (1, 'pen'), (4, 'ink'), (1, 'pad'), (2, 'map')) AS t(user_id, item);

SELECT name, item FROM users JOIN orders ON id = user_id;
