-- Cut DNA reads at the adapter, and drop those left too short. Rows are independent, so there is no shuffle.
SET split_rows = 1;  -- so few rows would otherwise be one task

CREATE TABLE reads AS FROM (VALUES
    (1, 'GATTACAGATTAGATCGGAAG'), (2, 'CCAGATCGGAAGTT'), (3, 'TTGACCATGCAT')
) AS t(read_id, bases);

SELECT read_id, split_part(bases, 'AGATCGGAAG', 1) AS trimmed
FROM reads
WHERE length(trimmed) >= 8;
