-- Made by: spark_v6 spark_v8
-- Keys that plain inserts have repeated in one base file, and changes to one or all of their rows.
CREATE TABLE $table (id INT, name STRING, ts BIGINT) USING hudi LOCATION '$path'
TBLPROPERTIES (type = 'mor', primaryKey = 'id', preCombineField = 'ts', 'hoodie.compact.inline' = 'false',
  'hoodie.metadata.enable' = 'false', 'hoodie.index.bloom.num_entries' = '10', 'hoodie.embed.timeline.server' = 'false');
@python
def write(operation, rows):
    frame = spark.sql(f"SELECT id, name, CAST(ts AS BIGINT) ts FROM VALUES {rows} t(id, name, ts)").coalesce(1)
    frame.write.format("hudi").mode("append").options(**{
        "hoodie.table.name": "$table", "hoodie.datasource.write.operation": operation,
        "hoodie.datasource.write.table.type": "MERGE_ON_READ", "hoodie.datasource.write.recordkey.field": "id",
        "hoodie.datasource.write.precombine.field": "ts", "hoodie.compact.inline": "false", "hoodie.parquet.small.file.limit": "0",
        "hoodie.metadata.enable": "false", "hoodie.index.bloom.num_entries": "10", "hoodie.embed.timeline.server": "false",
        "hoodie.upsert.shuffle.parallelism": "1", "hoodie.delete.shuffle.parallelism": "1",
    }).save("$path")
    spark.sql("REFRESH TABLE $table")
write("bulk_insert", ", ".join(f"({i}, '{name}{i}', 10)" for i in range(1, 7) for name in "abc"))
write("upsert", "(1, 'upserted', 20)")
write("delete", "(2, '', 20)")
spark.sql("UPDATE $table SET name = 'updated', ts = 20 WHERE name = 'b3'")
spark.sql("DELETE FROM $table WHERE name = 'b4'")
spark.sql("UPDATE $table SET name = concat(name, '!'), ts = 20 WHERE id = 5");
@ask id,name,ts;
@ask id,name,ts to=2;
@ask id,name,ts to=3;
@ask id,name,ts to=4;
@ask id,name,ts to=5;
