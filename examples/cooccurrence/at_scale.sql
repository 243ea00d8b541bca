-- What the three most related products of each product would cost on ten billion views. No data is needed:
--
--     sqlmr explain -f examples/cooccurrence/at_scale.sql

CREATE TABLE user_views (
    user_id    INTEGER STATISTICS (distinct_values = 1e9),
    product_id INTEGER STATISTICS (distinct_values = 1e9),
    view_id    BIGINT,
    view_time  TIMESTAMP
) WITH (rows = 1e10);

SET workers = 1;
SET page_size = '64MB';
SET buffer_pages = 3000;
SET seek_time = '10ms';
SET disk_bandwidth = '100MB/s';

SET shuffle = 'disk';
SET join_algorithm = 'sort_merge';

SELECT a.product_id AS product, b.product_id AS related, count(*) AS together
FROM user_views a JOIN user_views b ON a.user_id = b.user_id AND a.product_id < b.product_id
GROUP BY product, related
QUALIFY row_number() OVER (PARTITION BY product ORDER BY together DESC, related) <= 3;
