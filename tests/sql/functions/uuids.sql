CREATE TABLE u (n INTEGER, id UUID, s VARCHAR);
INSERT INTO u VALUES (1, '00000000-0000-0000-0000-000000000000', '{FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF}'), (2, 'ffffffff-ffff-ffff-ffff-ffffffffffff', '0196b9b212b07abc8000000000000001'),
    (3, '80000000-0000-4000-8000-00000000000a', '-8-0000000000040008000-00000000000A'), (4, NULL, NULL), (5, '0196b9b2-12b0-7abc-8000-000000000001', '7fffffff-ffff-ffff-ffff-ffffffffffff'),
    (6, '80000000-0000-4000-8000-00000000000a', '00000000-0000-0000-0000-000000000000');
SELECT n, id, id::VARCHAR, s::UUID, id::BLOB, id::BLOB::UUID, [id], [id]::VARCHAR, {'k': id}, id || '!', if(n <> 2, uuid_extract_version(id), NULL) FROM u;
SELECT n, id = s, id < s::UUID, id = '80000000-0000-4000-8000-00000000000A', id > '7fffffff-ffff-ffff-ffff-ffffffffffff', greatest(id, s::UUID), coalesce(id, '00000000-0000-0000-0000-000000000007') FROM u;
SELECT n FROM u WHERE id IN ('FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF', '00000000-0000-0000-0000-000000000000');
SELECT n FROM u ORDER BY id DESC, n;
SELECT id, count(*), min(s::UUID), max(s::UUID), list(s::UUID ORDER BY s::UUID) FROM u GROUP BY id;
SELECT count(DISTINCT id), approx_count_distinct(id), mode(id), median(id), arg_min(n, id) FROM u;
SELECT a.n, b.n FROM u a JOIN u b ON a.id = b.s;
SELECT a.n, b.n FROM u a JOIN u b ON a.id < b.id;
SELECT n, dense_rank() OVER (ORDER BY id), max(id) OVER (ORDER BY n), min(id) OVER (ORDER BY n ROWS 1 PRECEDING) FROM u;
SELECT x, TRY_CAST(x AS UUID), TRY_CAST(x::BLOB AS UUID) FROM (VALUES (''), ('sixteen letters.'), (' 0196b9b212b07abc8000000000000001'), ('{0196b9b212b07abc8000000000000001'), ('0196b9b212b07abc800000000000000g'), ('0196b9b212b07abc80000000000000011')) v(x);
SELECT n, CASE WHEN n = 5 THEN epoch_ms(uuid_extract_timestamp(id)) END FROM u;
SELECT count(DISTINCT a), count(DISTINCT b), bool_and(a <> c), bool_and(regexp_full_match(a::VARCHAR, '.{14}4.{4}[89ab].{16}')), bool_and(regexp_full_match(b::VARCHAR, '.{14}7.{4}[89ab].{16}')),
    bool_and(abs(epoch(uuid_extract_timestamp(b)) - epoch(now())) < 600) FROM (SELECT uuid() AS a, uuidv7() AS b, gen_random_uuid() AS c FROM emp);
-- error: not of version 0
SELECT uuid_extract_timestamp(id) FROM u WHERE n = 1;
-- error: Cannot convert 'nothing' to UUID
SELECT n FROM u WHERE id = 'nothing';
-- error: does not take
SELECT id + 1 FROM u;
