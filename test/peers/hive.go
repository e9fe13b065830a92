//go:build linux

package peers

import (
	"context"
	"fmt"
	"html"
	"maps"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// A HiveVersion is a release of Hive's metastore, server and Java client.
type HiveVersion string

// The releases of Hive that tests can have. Hive3 is a client only.
const (
	Hive2 HiveVersion = "2.3.9"
	Hive3 HiveVersion = "3.1.3"
	Hive4 HiveVersion = "4.0.1"
)

// distribution unpacks the standalone metastore's archive, which has the jars and the schema scripts.
func (v HiveVersion) distribution() (string, error) {
	artifact := "hive-standalone-metastore"
	if v == Hive4 {
		artifact += "-server"
	}
	archive, err := mavenArtifact(fmt.Sprintf("org.apache.hive:%s:%s:tar.gz:bin", artifact, v))
	if err != nil {
		return "", err
	}
	return install("hive-"+string(v), func(dir string) error {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		_, err := output(exec.Command("tar", "-xzf", archive, "-C", dir, "--strip-components=1"))
		return err
	})
}

// ClassPath returns the release's jars, and Hadoop's.
func (v HiveVersion) ClassPath(t testing.TB) []string {
	t.Helper()
	if v == Hive2 {
		return []string{filepath.Join(Spark35.Home(t), "jars", "*")}
	}
	hadoop := ClassPath(t, "org.apache.hadoop:hadoop-client:3.3.6", "org.apache.hadoop:hadoop-hdfs:3.3.6")
	return append([]string{filepath.Join(must(v.distribution())(t), "lib", "*")}, hadoop...)
}

// EngineClassPath is ClassPath with the classes of the query engine.
func (v HiveVersion) EngineClassPath(t testing.TB) []string {
	t.Helper()
	if v == Hive2 {
		return v.ClassPath(t)
	}
	return append(v.ClassPath(t), Jar(t, "org.apache.hive:hive-exec:"+string(v)))
}

// schemaScripts returns the files that create the release's own schema in PostgreSQL.
func (v HiveVersion) schemaScripts() ([]string, error) {
	names := []string{"hive-schema-4.0.0"}
	if v == Hive2 {
		// Spark ships no scripts. Hive 3's reach 2.3 by upgrades.
		v, names = Hive3, []string{
			"hive-schema-1.2.0", "upgrade-1.2.0-to-2.0.0", "upgrade-2.0.0-to-2.1.0", "upgrade-2.1.0-to-2.2.0", "upgrade-2.2.0-to-2.3.0",
		}
	}
	dir, err := v.distribution()
	for i, name := range names {
		names[i] = filepath.Join(dir, "scripts", "metastore", "upgrade", "postgres", name+".postgres.sql")
	}
	return names, err
}

func (v HiveVersion) createSchema(ctx context.Context, databaseURL string) error {
	scripts, err := v.schemaScripts()
	if err != nil {
		return err
	}
	conn, err := pgx.Connect(ctx, databaseURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, script := range scripts {
		sql, err := os.ReadFile(script)
		if err != nil {
			return err
		}
		if _, err := conn.Exec(ctx, string(sql)); err != nil {
			return fmt.Errorf("%s: %w", filepath.Base(script), err)
		}
	}
	return nil
}

// A Hive is Hive's own metastore, running.
type Hive struct {
	*Process
	// URI is thrift://HOST:PORT.
	URI string
	// ThriftAddr is HOST:PORT.
	ThriftAddr string
	// Warehouse is the directory of the default warehouse.
	Warehouse string
}

// StartHive starts a metastore on an empty database from [Postgres.NewDatabase]. It ends with the test.
//
// It is set up as in production: Hive's own schema, direct SQL, a connection pool, and no audit log.
func StartHive(t testing.TB, version HiveVersion, databaseURL string) *Hive {
	t.Helper()
	return startHive(t, version, databaseURL, nil)
}

// StartHiveWithEvents starts Hive 2.3.9's metastore with the listener that fills its notification log.
func StartHiveWithEvents(t testing.TB, databaseURL string) *Hive {
	t.Helper()
	return startHive(t, Hive2, databaseURL,
		map[string]string{"hive.metastore.transactional.event.listeners": "org.apache.hive.hcatalog.listener.DbNotificationListener"},
		Jar(t, "org.apache.hive.hcatalog:hive-hcatalog-server-extensions:"+string(Hive2)))
}

func startHive(t testing.TB, version HiveVersion, databaseURL string, extra map[string]string, jars ...string) *Hive {
	t.Helper()
	if err := version.createSchema(t.Context(), databaseURL); err != nil {
		t.Fatal(err)
	}
	dir := must(workDir("hive"))(t)
	addr := must(freeAddrs(1))(t)[0]
	hive := &Hive{URI: "thrift://" + addr, ThriftAddr: addr, Warehouse: filepath.Join(dir, "warehouse")}
	settings := version.settings(must(url.Parse(databaseURL))(t), hive.Warehouse)
	maps.Copy(settings, extra)
	err := writeFiles(dir, map[string]string{
		"conf/hive-site.xml":     hadoopXML(settings),
		"conf/log4j2.properties": "rootLogger.level=error\nrootLogger.appenderRef.a.ref=a\nappender.a.type=Console\nappender.a.name=a\n",
	})
	if err != nil {
		t.Fatal(err)
	}
	classPath := slices.Concat([]string{filepath.Join(dir, "conf"), Jar(t, "org.postgresql:postgresql:42.7.7")}, version.ClassPath(t), jars)
	cmd := must(javaCommand(classPath, "-XX:+UseParallelGC", "-Djava.io.tmpdir="+dir,
		"-Dlog4j.configurationFile="+filepath.Join(dir, "conf", "log4j2.properties"),
		"org.apache.hadoop.hive.metastore.HiveMetaStore", "-p", port(addr)))(t)
	hive.Process = must(startProcess("Hive "+string(version), dir, cmd, syscall.SIGKILL))(t)
	return private(t, hive, hive.await(func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	}))
}

func (v HiveVersion) settings(database *url.URL, warehouse string) map[string]string {
	settings := map[string]string{
		"javax.jdo.option.ConnectionURL":         "jdbc:postgresql://" + database.Host + database.Path + "?sslmode=disable",
		"javax.jdo.option.ConnectionDriverName":  "org.postgresql.Driver",
		"javax.jdo.option.ConnectionUserName":    database.User.Username(),
		"datanucleus.connectionPoolingType":      "HikariCP",
		"datanucleus.connectionPool.maxPoolSize": "16",
		"hive.metastore.try.direct.sql":          "true",
		"hive.metastore.warehouse.dir":           "file:" + warehouse,
		"hive.metastore.server.min.threads":      "20",
		// This cache goes on serving statistics that have changed.
		"hive.metastore.aggregate.stats.cache.enabled": "false",
	}
	if password, set := database.User.Password(); set {
		settings["javax.jdo.option.ConnectionPassword"] = password
	}
	if v == Hive4 {
		// The defaults name classes of the query engine, which a standalone metastore lacks.
		settings["metastore.expression.proxy"] = "org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy"
		settings["metastore.task.threads.always"] = "org.apache.hadoop.hive.metastore.events.EventCleanerTask"
	}
	return settings
}

func hadoopXML(settings map[string]string) string {
	var xml strings.Builder
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		fmt.Fprintf(&xml, "<property><name>%s</name><value>%s</value></property>\n", name, html.EscapeString(settings[name]))
	}
	return "<configuration>\n" + xml.String() + "</configuration>\n"
}
