-- group_by_text
SELECT url, count(*) c FROM hits GROUP BY 1 ORDER BY c DESC LIMIT 10;
-- count_distinct
SELECT day, count(DISTINCT visitor), count(DISTINCT url) FROM hits GROUP BY 1;
-- rollup
SELECT max(url), max(n) FROM (SELECT url, count(*) n FROM hits GROUP BY ROLLUP (region, visitor, url));
-- many_aggregates
SELECT max(COLUMNS(*)) FROM (SELECT min(url), max(title), avg(ip), stddev(ip), sum(ip), arg_max(referer, moment) FROM hits GROUP BY id);
-- median_of_text
SELECT refresh, median(url) FROM hits GROUP BY 1;
-- mode_of_text
SELECT refresh, mode(url), entropy(title) FROM hits GROUP BY 1;
-- mad
SELECT refresh, mad(ip), quantile_cont(id, [0.1, 0.5, 0.9]) FROM hits GROUP BY 1;
-- string_agg
SELECT max(length(s)) FROM (SELECT string_agg(title, '' ORDER BY moment) s FROM hits GROUP BY region);
-- list_of_structs
SELECT max(l[1].u), max(len(l)) FROM (SELECT list({'u': url, 't': title} ORDER BY moment) l FROM hits GROUP BY visitor);
-- list_of_few_groups
SELECT max(l[-1]) FROM (SELECT list(url) l FROM hits GROUP BY id % 3);
-- list_of_all, refused
SELECT list({'u': url, 't': title, 'r': referer})[-1] FROM hits;
-- list_of_made_values, refused
SELECT length(string_agg(repeat(url, 4), '')) FROM hits;
-- pivot
SELECT max(COLUMNS(*)) FROM (PIVOT (SELECT visitor, region % 40 r, url FROM hits) ON r USING max(url) GROUP BY visitor);
-- unpivot
SELECT count(DISTINCT v) FROM (UNPIVOT (SELECT id, url, title, referer FROM hits) ON url, title, referer INTO NAME k VALUE v);
-- distinct_rows
SELECT max(COLUMNS(*)) FROM (SELECT DISTINCT * FROM hits);
-- distinct_on
SELECT max(COLUMNS(*)) FROM (SELECT DISTINCT ON (visitor) * FROM hits ORDER BY visitor, moment DESC);
-- except_all
SELECT count(*), max(url) FROM (SELECT url FROM hits EXCEPT ALL SELECT referer FROM hits);
-- not_in
SELECT count(*) FROM hits WHERE url NOT IN (SELECT referer FROM hits);
-- lag
SELECT max(p) FROM (SELECT lag(url) OVER (ORDER BY moment, id) p FROM hits);
-- sliding_mode
SELECT max(m) FROM (SELECT mode(region) OVER (ORDER BY moment, id ROWS 100 PRECEDING) m FROM hits);
-- sliding_median
SELECT max(m) FROM (SELECT median(ip) OVER (PARTITION BY refresh ORDER BY moment ROWS 1000 PRECEDING) m FROM hits);
-- sliding_list
SELECT max(l[1]), max(len(l)) FROM (SELECT list(url) OVER (ORDER BY id ROWS 50 PRECEDING) l FROM hits WHERE id < 1000000);
-- sliding_string_agg
SELECT max(length(s)) FROM (SELECT string_agg(url) OVER (PARTITION BY region ORDER BY id ROWS 30 PRECEDING) s FROM hits WHERE id < 600000);
-- many_windows
SELECT max(COLUMNS(*)) FROM (SELECT rank() OVER w, sum(ip) OVER w, avg(ip) OVER w, stddev(ip) OVER w, corr(ip, id) OVER w, min(url) OVER w, lead(title) OVER w FROM hits WINDOW w AS (PARTITION BY region ORDER BY moment));
-- range_frame
SELECT max(COLUMNS(*)) FROM (SELECT *, sum(ip) OVER (ORDER BY moment RANGE INTERVAL 1 MINUTE PRECEDING) FROM hits);
-- running_median, refused
SELECT max(m) FROM (SELECT median(ip) OVER (ORDER BY id) m FROM hits);
-- running_median_of_quarters
SELECT max(m) FROM (SELECT median(ip) OVER (PARTITION BY id % 4 ORDER BY id) m FROM hits);
-- join
SELECT max(a.url), max(b.title), max(b.referer) FROM hits a FULL JOIN hits b ON a.id = b.id * 2;
-- growing_join
SELECT count(*), max(a.url || b.title) FROM hits a JOIN hits b ON a.visitor = b.visitor AND a.id < b.id;
-- skewed_join
SELECT count(*), max(a.url), max(b.title) FROM hits a LEFT JOIN (FROM hits WHERE id < 3) b ON a.refresh = b.refresh AND a.ip > b.ip;
-- pattern_join
SELECT count(*), max(url) FROM hits LEFT JOIN (SELECT '%' || i || '.example%' p FROM range(20) t(i)) ON url LIKE p;
-- cross_join
SELECT count(DISTINCT a.url || b.title) FROM (FROM hits WHERE id < 2000) a, (FROM hits WHERE id < 2000) b;
-- range_join
SELECT count(*), max(a.url), max(b.title) FROM hits a JOIN hits b ON b.id BETWEEN a.id - 2 AND a.id + 2;
-- asof_join
SELECT count(*), max(a.title), max(b.url) FROM hits a ASOF JOIN hits b ON a.moment > b.moment;
-- asof_join_by_key
SELECT count(*), max(b.url) FROM hits a ASOF LEFT JOIN hits b ON a.refresh = b.refresh AND a.ip > b.ip;
-- word_count
SELECT w, count(*) c FROM (SELECT unnest(string_split(url, '/')) w FROM hits) GROUP BY 1 ORDER BY c DESC LIMIT 5;
-- characters
SELECT w, count(*) c FROM (SELECT unnest(string_split(body, '')) w FROM pages WHERE id < 5000) GROUP BY 1 ORDER BY c DESC LIMIT 5;
-- unnest_beside_text
SELECT max(upper(title) || i) FROM (SELECT title, unnest(range(200)) i FROM hits WHERE id < 100000);
-- json_for_each_row
SELECT max(json_extract_string(to_json({'u': url, 't': title, 'n': visitor}), '$.u')) FROM hits;
-- long_concatenation
SELECT max(md5(concat_ws(' ', url, title, referer, url, title, referer, upper(url), hex(title), url, title, referer, hex(url)))) FROM hits;
-- lambdas
SELECT max(list_sort(list_transform(string_split(url, '/'), lambda x: x || title))[1]) FROM hits;
-- long_texts
SELECT max(md5(replace(upper(body), 'A', 'aaaa'))), sum(len(regexp_extract_all(body, '[a-c]+'))) FROM pages;
-- long_texts_sorted
COPY (FROM pages ORDER BY body) TO 'out.parquet';
-- long_texts_joined
SELECT max(md5(body || url)) FROM hits JOIN pages ON pages.id = hits.region WHERE hits.id < 200000;
-- wide_rows_sorted
COPY (FROM wide ORDER BY c7) TO 'out.parquet';
-- wide_rows_grouped
SELECT max(COLUMNS(*)) FROM (SELECT sum(COLUMNS(*)) FROM wide GROUP BY c1 % 100000);
-- deep_page
SELECT url, title FROM hits ORDER BY title LIMIT 5 OFFSET 2000000;
-- sort_to_csv
COPY (FROM hits ORDER BY url) TO 'out.csv';
-- copy_to_json
COPY hits TO 'out.json';
-- copy_to_partitions
COPY (SELECT *, region % 50 part FROM hits) TO 'out' (FORMAT parquet, PARTITION_BY (part));
-- create_table
CREATE TABLE t AS FROM hits;
UPDATE t SET title = upper(title) WHERE refresh = 1;
SELECT count(DISTINCT title), max(url) FROM t;
-- csv_file
SELECT max(COLUMNS(*)), count(DISTINCT url) FROM hits_csv;
-- json_file
SELECT max(COLUMNS(*)), count(DISTINCT url) FROM hits_json;
-- recursion
WITH RECURSIVE r AS (SELECT id, url, 0 depth FROM hits WHERE id < 500000 UNION ALL SELECT h.id, h.url || depth, depth + 1 FROM r JOIN hits h ON h.id = r.id + 500000)
SELECT count(*), max(url) FROM r;
-- growing_recursion, refused
WITH RECURSIVE r AS (SELECT 0 depth, 'x' path UNION ALL SELECT depth + 1, path || repeat(i::VARCHAR, 20) FROM r, range(8) t(i) WHERE depth < 8)
SELECT count(*), max(path) FROM r;
-- one_huge_value, refused
SELECT length(md5(repeat(url, 10000000))) FROM hits WHERE id = 1;
-- one_huge_list, refused
SELECT list_sum(range(id * 200000000)) FROM hits WHERE id = 1;
-- skewed_window
SELECT max(p), max(r) FROM (SELECT lag(url) OVER w p, rank() OVER w r FROM hits WINDOW w AS (PARTITION BY if(refresh = 0, 0, region) ORDER BY moment));
-- running_list, refused
SELECT max(l[-1]) FROM (SELECT list(url) OVER (ORDER BY id) l FROM hits WHERE id < 50000);
-- wide_rows_joined
CREATE TABLE t AS SELECT wide.*, h.ip FROM (FROM wide LIMIT 3200) wide JOIN (FROM hits WHERE id < 100000) h ON c0 % 800 = region;
-- sort_of_made_values
COPY (SELECT repeat(url, 100) FROM hits WHERE id < 100000 ORDER BY 1) TO 'out.parquet';
-- suddenly_long_values
SELECT sum(length(repeat(url, if(id < 90000, 1, 1000)))) FROM hits WHERE id < 100000;
