//go:build linux

package peers

import (
	"path/filepath"
	"regexp"
	"slices"
	"testing"
)

// The release of Hudi writes table version 5, and reads no later one.
const (
	flinkVersion = "1.16.3"
	flinkBundle  = "org.apache.hudi:hudi-flink1.16-bundle:0.13.1"
	flinkName    = "Flink 1.16.3 with Hudi 0.13.1"
)

// flinkLogging replaces log4j's default level, DEBUG, at which Parquet formats a message for every value.
const flinkLogging = "log4j.rootLogger=ERROR, a\nlog4j.appender.a=org.apache.log4j.ConsoleAppender\nlog4j.appender.a.layout=org.apache.log4j.SimpleLayout\n"

func flinkClassPath() ([]string, error) {
	bundle, err := mavenArtifact(flinkBundle)
	if err != nil {
		return nil, err
	}
	artifacts := []string{"org.apache.hadoop:hadoop-client-runtime:3.3.4", "org.slf4j:slf4j-reload4j:1.7.36"}
	for _, module := range []string{"clients", "table-api-java-bridge", "table-planner-loader", "table-runtime", "connector-files", "json", "csv"} {
		artifacts = append(artifacts, "org.apache.flink:flink-"+module+":"+flinkVersion)
	}
	jars, err := mavenClassPath(artifacts...)
	if err != nil {
		return nil, err
	}
	// Hudi's reads of past commits load Hive's input formats.
	_, spark, err := Spark35.install()
	for _, name := range []string{"hive-exec-2.3.9-core", "hive-common-2.3.9", "hive-serde-2.3.9", "hive-storage-api-2.8.1"} {
		jars = append(jars, filepath.Join(spark, "jars", name+".jar"))
	}
	return append(jars, bundle), err
}

// A FlinkSession is a local Flink in streaming mode that stays up between statements. It runs one at a
// time, and an INSERT returns when its job has ended.
type FlinkSession struct{ *dialogue }

// StartFlink starts a session that ends with the test.
func StartFlink(t testing.TB) *FlinkSession {
	t.Helper()
	session, err := startFlink()
	return private(t, session, err)
}

// notForFlink matches those of Spark's jars that Flink or Hudi's bundle has in another version, or has no use for.
var notForFlink = regexp.MustCompile(`slf4j|log4j|^(spark|scala|janino|commons-compiler|avro|parquet|hadoop|kryo|chill|kubernetes|netty)`)

// StartFlinkWithHive is StartFlink with Hive 2.3.9's client, which Hudi's catalog and its sync need.
func StartFlinkWithHive(t testing.TB) *FlinkSession {
	t.Helper()
	_, spark, err := Spark35.install()
	if err != nil {
		t.Fatal(err)
	}
	jars := must(filepath.Glob(filepath.Join(spark, "jars", "*.jar")))(t)
	session, err := startFlink(slices.DeleteFunc(jars, func(jar string) bool { return notForFlink.MatchString(filepath.Base(jar)) })...)
	return private(t, session, err)
}

func startFlink(moreJars ...string) (*FlinkSession, error) {
	const source = "FlinkSession.java"
	classPath, err := flinkClassPath()
	if err != nil {
		return nil, err
	}
	dir, err := workDir("flink")
	if err != nil {
		return nil, err
	}
	if err := writeFiles(dir, map[string]string{source: asset(source), "log4j.properties": flinkLogging}); err != nil {
		return nil, err
	}
	cmd, err := javaCommand(append(classPath, moreJars...), "--add-opens=java.base/java.time=ALL-UNNAMED", "--add-opens=java.base/java.math=ALL-UNNAMED",
		"--add-opens=java.base/java.util.concurrent=ALL-UNNAMED", "--add-opens=java.base/java.util.concurrent.atomic=ALL-UNNAMED",
		"-Djdk.attach.allowAttachSelf", "-Djava.io.tmpdir="+dir, "-Dlog4j.configuration=file:"+filepath.Join(dir, "log4j.properties"), source)
	if err != nil {
		return nil, err
	}
	started, err := startDialogue(flinkName, dir, cmd)
	return &FlinkSession{started}, err
}

type flinkRequest struct {
	SQL     string `json:"sql"`
	Changes int    `json:"changes"`
	Mode    string `json:"mode,omitzero"`
}

// Try runs one statement. Values are as Java's toString gives them.
func (s *FlinkSession) Try(sql string) (Rows, error) {
	reply, err := s.send(flinkRequest{SQL: sql})
	return reply.Rows, err
}

// Query is Try for a statement that must succeed.
func (s *FlinkSession) Query(t testing.TB, sql string) Rows {
	t.Helper()
	return query(t, s, sql)
}

// Restart forgets all tables, and goes on in a mode: "streaming", or "batch", in which an INSERT also
// runs a planned compaction to its end.
func (s *FlinkSession) Restart(t testing.TB, mode string) {
	t.Helper()
	must(s.send(flinkRequest{SQL: "SHOW TABLES", Mode: mode}))(t)
}

// Changes returns the first n rows of a query that need not end, each after its kind, such as "-U".
func (s *FlinkSession) Changes(t testing.TB, sql string, n int) Rows {
	t.Helper()
	return must(s.send(flinkRequest{SQL: sql, Changes: n}))(t).Rows
}
