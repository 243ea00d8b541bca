"""Writes this folder's ORC and Avro files with PySpark, and `rows.json`, which has the rows as Spark reads them back.

pip install pyspark==4.3.0 && python write.py
"""

import json
import shutil
import tempfile
from pathlib import Path

from pyspark.sql import SparkSession

HERE = Path(__file__).parent
# The short name "avro" needs a package that PySpark's wheel lacks. The wheel has the class itself.
FORMATS = {"orc": "orc", "avro": "org.apache.spark.sql.avro.AvroFileFormat"}
TYPES = """
SELECT id, id = 1 AS flag, tinyint(id * 100 - 100) AS tiny, smallint(-id) AS small, int(id * 7) AS whole,
    float(id / 4) AS single, double(id / 3) AS wide, CAST(id - 1.25 AS DECIMAL(9, 2)) AS price,
    CAST(id * 1234567890123456789012345.678 AS DECIMAL(38, 10)) AS large,
    element_at(array('', 'naïve 日本', NULL), int(id) + 1) AS text, binary(repeat('ab', int(id))) AS bytes,
    date_add(DATE '1969-12-31', int(id) * 10000) AS day,
    timestamp_micros(id * 1000000000123456 - 1500000) AS moment,
    TIMESTAMP_NTZ '2024-02-29 12:00:00.000001' AS clock,
    if(id = 0, NULL, array(id, NULL)) AS items, map('a', id, 'b', NULL) AS pairs,
    if(id = 2, NULL, named_struct('x', id, 'inner', array(named_struct('y', string(id))))) AS record
FROM range(3)
"""
FAR = """
SELECT * FROM VALUES
    (1, DATE '0001-01-01', TIMESTAMP '1600-01-01 00:00:00'), (2, DATE '1500-03-01', TIMESTAMP '2020-01-01 00:00:00'),
    (3, DATE '9999-12-31', TIMESTAMP '9999-12-31 23:59:59.999999') AS t(id, day, moment)
"""
MANY = "SELECT id, id % 7 AS k, repeat('x', int(id % 5)) AS text FROM range(12000)"
SMALL_STRIPES = {"orc.stripe.size": "1024", "orc.stripe.row.count": "2500", "orc.rows.between.memory.checks": "500"}

settings = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.session.timeZone": "UTC",
    "spark.driver.extraJavaOptions": "-Duser.timezone=UTC -XX:TieredStopAtLevel=1",
}
spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
rows = {}
for name, query, suffix, options in [
    ("types", TYPES, "orc", {}),
    ("types", TYPES, "avro", {}),
    ("far", FAR, "orc", {}),
    ("far", FAR, "avro", {"compression": "deflate"}),
    ("many", MANY, "orc", SMALL_STRIPES | {"compression": "zlib"}),
    ("many", MANY, "avro", {"compression": "xz"}),
]:
    with tempfile.TemporaryDirectory() as folder:
        spark.sql(query).coalesce(1).write.format(FORMATS[suffix]).options(**options).save(f"{folder}/t")
        [written] = Path(folder, "t").glob("part-*")
        shutil.copy(written, HERE / f"{name}.{suffix}")
        if name != "many":
            read = spark.read.format(FORMATS[suffix]).load(f"{folder}/t")
            as_text = read.selectExpr(*[f"string({column}) AS {column}" for column in read.columns])
            rows[f"{name}.{suffix}"] = [row.asDict() for row in as_text.collect()]
(HERE / "rows.json").write_text(json.dumps(rows, indent=1, ensure_ascii=False) + "\n")
