CREATE TABLE draws AS SELECT i AS id, i % 3 AS g, CASE WHEN i % 41 = 0 THEN 'nan'::DOUBLE WHEN i % 7 > 0 THEN i * 37 % 50 END AS x, (i * 37 % 101)::VARCHAR AS s FROM range(200) t(i);
SELECT g, min(x, 3), max(x, 5), min(s, 2), max(s, 2), arg_max(s, id, 2), min({a: x, b: id}, 2), max(x, 2) FILTER (g > 0), skewness(id * id), fsum(id) FROM draws GROUP BY g;
