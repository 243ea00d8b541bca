-- Every script starts with these. They have NULLs, repeated keys, and keys that only one side has.
CREATE OR REPLACE TABLE emp (id INTEGER, name VARCHAR, dept INTEGER, boss INTEGER, pay DECIMAL(8, 2), hired DATE, score DOUBLE);
INSERT INTO emp VALUES
    (1, 'Ada', 10, NULL, 900.00, '2015-01-31', 4.5), (2, 'Bo', 10, 1, 500.50, '2016-02-29', NULL),
    (3, 'Cy', 10, 1, 500.50, '2016-03-05', 2.25), (4, 'Di', 20, 1, 700.25, '2018-12-31', -1.0),
    (5, 'Ed', 20, 4, NULL, NULL, 3.0), (6, NULL, NULL, 4, 300.00, '2020-06-15', 3.0),
    (7, 'Flo', NULL, 6, 300.00, '2020-06-15', NULL), (8, 'Ada', 40, 7, 100.10, '2023-01-01', 0.5);
CREATE OR REPLACE TABLE dept (dept BIGINT, title VARCHAR, budget INTEGER);
INSERT INTO dept VALUES (10, 'eng', 2000), (20, 'ops', 600), (30, 'law', NULL), (NULL, 'none', 300);
CREATE OR REPLACE TABLE nums (a INTEGER, b INTEGER);
INSERT INTO nums VALUES (1, 1), (1, 1), (1, NULL), (2, 5), (3, 0), (3, 2), (NULL, 2), (NULL, NULL), (NULL, NULL);
CREATE OR REPLACE TABLE nothing (a INTEGER, s VARCHAR);
