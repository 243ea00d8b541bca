CREATE TABLE sales (
    id BIGINT,
    customer INTEGER STATISTICS (distinct_values = 5e7),
    item INTEGER STATISTICS (distinct_values = 1e4),
    day DATE STATISTICS (distinct_values = 1000, min = '2023-01-01', max = '2025-09-26'),
    price DOUBLE STATISTICS (distinct_values = 1e5, min = 0, max = 1000)
) WITH (rows = 1e9);
CREATE TABLE returns (sale BIGINT, customer INTEGER STATISTICS (distinct_values = 5e7), amount DOUBLE) WITH (rows = 4e8);
CREATE TABLE customers (customer INTEGER, name VARCHAR, country INTEGER STATISTICS (distinct_values = 100)) WITH (rows = 5e7);
CREATE TABLE items (item INTEGER, kind VARCHAR STATISTICS (distinct_values = 50), cost DOUBLE) WITH (rows = 1e4);
