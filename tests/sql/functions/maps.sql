CREATE TABLE m (id INTEGER, tags MAP(VARCHAR, INTEGER), more MAP(VARCHAR, INTEGER), k VARCHAR);
INSERT INTO m VALUES (1, MAP {'a': 1, 'b': NULL}, MAP {'c': 3, 'a': 9}, 'a'), (2, MAP {}, NULL, NULL), (3, NULL, MAP {}, 'a'),
    (4, MAP {'b': 2, 'a': 1}, MAP {'b': 2, 'a': 1}, 'z'), (5, MAP {'a': 1, 'b': NULL}, NULL, 'b'), (6, NULL, NULL, NULL), (7, '{x y=1, ""=2, ''p=q''=3}', '{a=1}', '');
SELECT id, tags, tags::VARCHAR, tags[k], tags['a'], tags.b, tags[NULL], map_extract(tags, k), element_at(tags, 'b'), map_extract_value(more, k) FROM m;
SELECT id, map_keys(tags), map_values(tags), map_entries(tags), cardinality(tags), map_concat(tags, more), map_concat(more, MAP {'a': id}, tags) FROM m;
SELECT id, map_contains(tags, k), contains(tags, 'b'), k IN tags, map_contains_value(tags, 1), map_contains_entry(tags, 'a', 1) FROM m;
SELECT id, MAP {'a': 'first', 'b': NULL, '': 'none'}[k], MAP {[1]: 1, [2, NULL]: 2}[[id]], switch(id, MAP {1: 'one', 2: NULL}, 'many') FROM m;
SELECT id, MAP {id: k}, MAP {'x': id, 'y': 0.5}, map([id, -id], [tags, more])[1], map(map_keys(tags), map_values(tags)), map_from_entries([(id, k), (0, 'z')]) FROM m;
SELECT map(), map([], []), map(NULL, [1]), MAP {[1]: {'a': 'x y'}}, MAP {'t': TIMESTAMPTZ '2020-01-01 00:00:00'}::VARCHAR, MAP {to_days(30): 1}[to_months(1)], typeof(MAP {});
SELECT id, MAP {{'a': id}: 1, {'a': NULL}: 2}[NULL], MAP {{'a': id}: 1, {'a': NULL}: 2}[{'a': 1}], MAP {{'a': id}: 1, {'a': NULL}: 2}[{'a': NULL}], MAP {{'a': 1}: 1}[NULL] FROM m;
-- Entries compare in their order.
SELECT id, tags = more, tags < more, tags IS DISTINCT FROM more, tags = MAP {'b': 2, 'a': 1}, tags IN (MAP {}, MAP {'a': 1, 'b': NULL}), coalesce(tags, more), greatest(tags, more) FROM m;
SELECT id FROM m ORDER BY tags DESC, id;
SELECT tags, count(*), min(more), max(more), list(more ORDER BY id) FROM m GROUP BY tags;
SELECT a.id, b.id FROM m a JOIN m b ON a.tags = b.more;
SELECT id, rank() OVER (ORDER BY tags), lag(tags) OVER (PARTITION BY k ORDER BY id), count(DISTINCT tags) OVER () FROM m;
SELECT tags FROM m UNION SELECT more FROM m UNION SELECT MAP {'f': 0.5};
SELECT id, unnest(map_entries(tags), recursive := true) FROM m;
SELECT id, tags::MAP(VARCHAR, VARCHAR), TRY_CAST(tags AS MAP(INTEGER, INTEGER)), TRY_CAST(MAP {id: k} AS MAP(VARCHAR, DATE)), {'p': id, 'q': k}::MAP(VARCHAR, VARCHAR) FROM m;
SELECT id, TRY_CAST(MAP {id + 0.1: 1, 1.2: 2} AS MAP(INTEGER, INTEGER)) FROM m;
-- A guard protects the check of the keys.
SELECT id, CASE WHEN k IS NOT NULL AND k <> 'a' THEN MAP {k: 1, 'a': 2} END FROM m;
-- error: must be unique, but 'a' is repeated
SELECT MAP {coalesce(k, 'none'): 1, 'a': 2} FROM m;
-- error: must be unique
SELECT MAP {1: id, 1: id} FROM m;
-- error: must be unique
SELECT MAP {id + 0.1: 1, 1.2: 2}::MAP(INTEGER, INTEGER) FROM m;
-- error: cannot be NULL
SELECT MAP {k: 1} FROM m;
-- error: cannot be NULL
SELECT map_from_entries([(id, 1), NULL]) FROM m;
-- error: lengths are 1 and 2
SELECT map([id], [1, 2]) FROM m;
-- error: cannot be compared with INTEGER
SELECT tags[id] FROM m;
