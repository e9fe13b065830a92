//go:build linux

package peers

import (
	"net"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

// StartHiveServer2 starts Hive 2.3's own HiveServer2 on a metastore, and returns its JDBC URL. It runs
// DDL, having no engine for queries, and ends with the test.
func StartHiveServer2(t testing.TB, metastore string) string {
	t.Helper()
	dir, addr := must(workDir("hiveserver2"))(t), must(freeAddrs(1))(t)[0]
	err := writeFiles(dir, map[string]string{"conf/hive-site.xml": hadoopXML(map[string]string{
		"hive.metastore.uris":                    metastore,
		"hive.server2.thrift.bind.host":          "127.0.0.1",
		"hive.server2.thrift.port":               port(addr),
		"hive.server2.webui.port":                "0",
		"hive.server2.enable.doAs":               "false",
		"hive.server2.logging.operation.enabled": "false",
		"hive.cbo.enable":                        "false",
		"hive.exec.scratchdir":                   filepath.Join(dir, "scratch"),
		"hive.exec.local.scratchdir":             filepath.Join(dir, "local"),
		"hive.downloaded.resources.dir":          filepath.Join(dir, "resources"),
		"hive.server2.max.start.attempts":        "1",
	})})
	if err != nil {
		t.Fatal(err)
	}
	jars := func(artifacts ...string) (paths []string) {
		for _, artifact := range artifacts {
			paths = append(paths, Jar(t, artifact))
		}
		return paths
	}
	hive := func(name string) string { return "org.apache.hive:" + name + ":" + string(Hive2) }
	classPath := slices.Concat(
		[]string{filepath.Join(dir, "conf")},
		// Spark ships the rest of Hive, and its own changed copy of the server, which these must come before.
		jars(hive("hive-service"), hive("hive-service-rpc"), hive("hive-llap-client"), hive("hive-llap-tez")),
		Hive2.ClassPath(t),
		jars("org.apache.calcite:calcite-core:1.10.0", "org.apache.calcite:calcite-linq4j:1.10.0", "org.apache.calcite:calcite-druid:1.10.0",
			"org.apache.calcite.avatica:avatica:1.8.0", "org.eclipse.jetty.aggregate:jetty-all:7.6.0.v20120127"),
		jars("org.apache.hudi:hudi-spark3.5-bundle_2.12:"+Hudi015.hudi), // for the input formats
	)
	cmd := must(javaCommand(classPath, "-Djava.io.tmpdir="+dir, "org.apache.hive.service.server.HiveServer2"))(t)
	server := must(startProcess("HiveServer2", dir, cmd, syscall.SIGKILL))(t)
	private(t, server, server.await(func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	}))
	return "jdbc:hive2://" + addr
}
