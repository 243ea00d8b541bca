-- The statements that made the folder format-2, which later releases must open as it is.
CREATE SCHEMA shop;
CREATE SCHEMA empty;
CREATE MACRO doubled(n) AS 2 * n;
USE shop;
CREATE TABLE sales (id INT PRIMARY KEY, amount INT CONSTRAINT positive CHECK (amount > 0), day DATE) PARTITIONED BY (day);
INSERT INTO sales SELECT i, i + 1, DATE '2024-01-01' + (i % 2)::INT FROM range(6) r(i);
MERGE INTO sales USING (SELECT 0 AS id) s USING (id) WHEN MATCHED THEN UPDATE SET amount = 11;
ALTER TABLE sales ADD note TEXT;
ALTER TABLE sales ALTER note SET DEFAULT 'none';
CREATE INDEX by_amount ON sales (amount);
ALTER TABLE sales RENAME TO Orders;
CREATE VIEW large AS FROM orders WHERE amount > 50;
CREATE MATERIALIZED VIEW totals AS SELECT day, sum(amount) AS total FROM orders GROUP BY day;
