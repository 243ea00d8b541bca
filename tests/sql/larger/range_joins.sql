-- Enough rows for a key that they are sorted and searched. `long` has a few intervals that span all others.
CREATE OR REPLACE TABLE spans AS SELECT i AS id, nullif(i % 3, 2) // 2 + nullif(i % 11, 0) * 0 AS k, nullif(i * 37 % 101, 5) AS opens, i * 37 % 101 + i % 7 - 1 AS closes,
    CASE WHEN i % 40 = 0 THEN 1000 ELSE i * 37 % 101 + 2 END AS long, ['nan'::DOUBLE, 'inf', '-inf', -0.0, 0.0, NULL, i / 7][least(i % 13 + 1, 7)] AS x,
    'w' || i * 7 % 50 AS word, TIMESTAMP '2024-01-01' + to_minutes(i * 13 % 97) AS seen, [-9223372036854775808, 9223372036854775807, i][i % 3 + 1] AS far
    FROM range(90) r(i);
SELECT a.id, b.id FROM spans a JOIN spans b ON b.seen BETWEEN a.seen AND a.seen + INTERVAL 2 MINUTE;
SELECT a.id, b.id FROM spans a JOIN spans b ON a.opens::DOUBLE < b.closes AND b.opens::DOUBLE < a.closes;
SELECT a.id, b.id FROM spans a LEFT JOIN spans b ON a.opens::DOUBLE <= b.long AND b.opens::DOUBLE < a.long AND (a.id + b.id) % 5 = 0;
SELECT a.id, b.id FROM spans a FULL JOIN spans b ON a.word > b.word AND a.word <= b.word || '3';
SELECT count(*), sum(a.id * b.id) FROM spans a JOIN spans b ON a.x <= b.x AND a.x + 1 >= b.x;
SELECT count(*), sum(a.id * b.id) FROM spans a JOIN spans b ON a.x > b.x AND a.far > b.far;
SELECT count(*), sum(a.id * b.id) FROM spans a JOIN spans b ON [a.k, a.opens] < [b.k, b.opens];
SELECT count(*) FROM spans a JOIN (FROM spans WHERE opens > 1000) b ON a.x BETWEEN b.x AND b.x + 1;
-- With keys.
SELECT a.id, b.id FROM spans a JOIN spans b ON a.k = b.k AND b.opens BETWEEN a.opens - 1 AND a.closes;
SELECT a.id, b.id FROM spans a FULL JOIN spans b ON a.k IS NOT DISTINCT FROM b.k AND a.opens < b.closes AND b.opens < a.closes;
SELECT count(*), sum(a.id * b.id) FROM spans a JOIN spans b ON a.id % 2 = b.id % 2 AND a.far >= b.far;
-- Tests form no pairs.
SELECT id FROM spans a WHERE EXISTS (FROM spans b WHERE b.opens > a.opens AND b.opens < a.closes);
SELECT id FROM spans a WHERE NOT EXISTS (FROM spans b WHERE b.k = a.k AND b.x > a.x);
SELECT id, EXISTS (FROM spans b WHERE b.opens < a.opens AND b.word < a.word) FROM spans a;
-- ASOF.
SELECT a.id, b.x FROM spans a ASOF LEFT JOIN (SELECT k, x + 0 AS x FROM spans) b ON a.k = b.k AND a.x > b.x;
SELECT a.id, b.word FROM spans a ASOF JOIN spans b ON a.far = b.far AND a.word <= b.word;
SELECT a.id, b.opens FROM spans a ASOF LEFT JOIN spans b ON a.closes < b.opens;
