CREATE TABLE draws AS SELECT i AS id, i % 3 AS g, CASE WHEN i % 41 = 0 THEN 'nan'::DOUBLE WHEN i % 7 > 0 THEN i * 37 % 50 END AS x, (i * 37 % 101)::VARCHAR AS s FROM range(200) t(i);
SELECT g, min(x, 3), max(x, 5), min(s, 2), max(s, 2), arg_max(s, id, 2), min({a: x, b: id}, 2), max(x, 2) FILTER (g > 0), skewness(id * id), fsum(id) FROM draws GROUP BY g;
-- Texts that share a long start and differ far into them, texts of many lengths, and numbers of every length.
CREATE TABLE pages AS SELECT i AS id, i % 3 AS g, nullif('https://example.org/' || i % 4 || '/section/' || i * 37 % 199, 'https://example.org/0/section/0') AS url, repeat('é' || i, i % 23) AS s, (1::BIGINT << (i % 63)) - i % 2 AS n FROM range(300) t(i);
SELECT g, min(url, 2), max(url, 3), min(s, 2), max(s, 2), min({g: g, u: url, i: id}, 2), max({u: url, i: id}, 2), median(url), quantile_disc(s, 0.3) FROM pages GROUP BY g;
SELECT id FROM pages QUALIFY row_number() OVER (PARTITION BY g ORDER BY url DESC NULLS FIRST, id) <= 2;
SELECT hash(s), hash(url, 3, 'a', NULL), hash(5, s), jaccard(url, id::VARCHAR), list_max([s, url, NULL][:id % 4]), list_min([url, s]), list_sum([id, g]), [id, NULL]::DOUBLE[] FROM pages;
SELECT hex(n), bin(n), hex(-n), hex(n::HUGEINT * n * (g - 1)), bin(n::HUGEINT * n), to_base(n, (id % 35 + 2)::INTEGER), to_base(n, 10, (id % 30)::INTEGER), to_base(id, nullif(g + 7, 8)::INTEGER, 9) FROM pages;
