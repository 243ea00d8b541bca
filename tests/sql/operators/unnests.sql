-- An unnest that is a key of GROUP BY comes before the grouping, and any other after it.
SELECT unnest(string_split(name, 'd')) AS piece, count(*), sum(id) FROM emp GROUP BY piece;
SELECT upper(unnest([name, 'all'])), max(pay) FROM emp GROUP BY upper(unnest([name, 'all'])) HAVING count(*) > 1;
SELECT unnest([a, b]) AS x, unnest([10, 20, 30]) AS y, count(*) FROM nums GROUP BY 1, 2 ORDER BY x, y;
SELECT unnest([a, b]) AS x, unnest([count(*), min(b)]) FROM nums GROUP BY x;
SELECT unnest([[a], [b, 0]], recursive := true) AS x, count(*) FROM nums GROUP BY ROLLUP (x);
-- error: must be in GROUP BY
SELECT unnest([a, b]) AS x, b FROM nums GROUP BY x;
