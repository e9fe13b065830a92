//go:build linux

package peers

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// dialect holds what differs between Presto and its fork, Trino.
type dialect struct {
	name, version string
	main          string
	// javaHome is relative to the environment.
	javaHome     string
	hivePlugin   string
	config       []string
	hiveConfig   []string
	moreCatalogs map[string][]string
}

var (
	presto = dialect{
		name: "Presto", version: "0.284", main: "com.facebook.presto.server.PrestoServer",
		hivePlugin: "hive-hadoop2",
		config:     []string{"discovery-server.enabled=true"},
		hiveConfig: []string{
			"hive.parquet.use-column-names=true",
			"hive.allow-drop-table=true", "hive.allow-rename-table=true",
			"hive.allow-add-column=true", "hive.allow-drop-column=true", "hive.allow-rename-column=true",
		},
	}
	trino = dialect{
		name: "Trino", version: "434", main: "io.trino.server.TrinoServer", javaHome: "lib/jvm",
		hivePlugin: "hive",
		hiveConfig: []string{"hive.security=allow-all"},
	}

	sharedPresto = onSharedSkep(presto.start)
	sharedTrino  = onSharedSkep(trino.start)
)

// A Coordinator is a one-node Presto or Trino. Statements name tables in full, as in hudi.db.table.
// The catalogs are hive, hudi, iceberg and secured (hive with SQL's grants), all on one metastore.
type Coordinator struct {
	*Process
	url     string
	dialect dialect
}

// Presto returns the shared Presto.
func Presto(t testing.TB) *Coordinator {
	t.Helper()
	return must(sharedPresto())(t)
}

// Trino returns the shared Trino.
func Trino(t testing.TB) *Coordinator {
	t.Helper()
	return must(sharedTrino())(t)
}

// StartTrino starts a Trino on a metastore's thrift:// URI. It ends with the test. Each of more
// is a further catalog: its name, and the lines to add to the settings of hive.
func StartTrino(t testing.TB, metastore string, more map[string][]string) *Coordinator {
	t.Helper()
	configured := trino
	configured.moreCatalogs = more
	coordinator, err := configured.start(metastore)
	return private(t, coordinator, err)
}

func (d dialect) start(metastore string) (*Coordinator, error) {
	pkg := strings.ToLower(d.name) + "-server"
	env, err := conda(pkg + "=" + d.version)
	if err != nil {
		return nil, err
	}
	dir, err := workDir(pkg)
	if err != nil {
		return nil, err
	}
	addrs, err := freeAddrs(1)
	if err != nil {
		return nil, err
	}
	home := filepath.Join(env, "opt", pkg)
	if err := d.configure(dir, home, addrs[0], metastore); err != nil {
		return nil, err
	}
	cmd, err := jvmCommand(filepath.Join(env, d.javaHome), []string{filepath.Join(home, "lib", "*")},
		"-XX:+UseG1GC", "-Djdk.attach.allowAttachSelf=true", "-Djava.rmi.server.hostname=127.0.0.1",
		"-Djava.io.tmpdir="+dir, "-Dconfig=etc/config.properties", d.main)
	if err != nil {
		return nil, err
	}
	process, err := startProcess(d.name+" "+d.version, dir, cmd, syscall.SIGKILL)
	if err != nil {
		return nil, err
	}
	c := &Coordinator{Process: process, url: "http://" + addrs[0], dialect: d}
	return c, process.await(func() bool {
		if !strings.Contains(process.Log(), "SERVER STARTED") {
			return false
		}
		// The node takes work only once it has announced itself.
		_, err := c.Try("SELECT count(*) FROM system.runtime.nodes")
		return err == nil
	})
}

func (d dialect) configure(dir, home, addr, metastore string) error {
	files := map[string]string{"etc/config.properties": strings.Join(append([]string{
		"coordinator=true", "node-scheduler.include-coordinator=true",
		"node.environment=test", "node.id=test", "node.bind-ip=127.0.0.1", "node.internal-address=127.0.0.1",
		"http-server.http.port=" + port(addr), "http-server.log.enabled=false", "discovery.uri=http://" + addr,
		"plugin.dir=" + filepath.Join(dir, "plugin"),
	}, d.config...), "\n")}
	if err := os.Mkdir(filepath.Join(dir, "plugin"), 0o755); err != nil {
		return err
	}
	catalogs := map[string][]string{
		"hive":    append([]string{"connector.name=" + d.hivePlugin}, d.hiveConfig...),
		"secured": {"connector.name=" + d.hivePlugin, "hive.security=sql-standard"},
		"hudi":    {"connector.name=hudi"},
		"iceberg": {"connector.name=iceberg"},
	}
	for name, settings := range d.moreCatalogs {
		catalogs[name] = slices.Concat(catalogs["hive"], settings)
	}
	for name, settings := range catalogs {
		files["etc/catalog/"+name+".properties"] = strings.Join(append(settings, "hive.metastore.uri="+metastore), "\n")
	}
	for _, plugin := range []string{d.hivePlugin, "hudi", "iceberg"} {
		// A server loads every plugin that it finds, which is slow.
		if err := os.Symlink(filepath.Join(home, "plugin", plugin), filepath.Join(dir, "plugin", plugin)); err != nil {
			return err
		}
	}
	return writeFiles(dir, files)
}

// resultPage is one reply of the statement protocol.
type resultPage struct {
	NextURI string              `json:"nextUri"`
	Data    [][]json.RawMessage `json:"data"`
	Error   *struct {
		FailureInfo failure `json:"failureInfo"`
	} `json:"error"`
}

type failure struct {
	Type    string   `json:"type"`
	Message string   `json:"message"`
	Cause   *failure `json:"cause"`
}

func (f failure) String() string {
	if f.Cause == nil {
		return f.Type + ": " + f.Message
	}
	return f.Type + ": " + f.Message + "\ncaused by " + f.Cause.String()
}

// Try runs one statement, in UTC. Values other than text come as the protocol's JSON.
func (c *Coordinator) Try(sql string) (Rows, error) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Second) {
		rows, err := c.execute(sql)
		if err == nil || !noNodeYet.MatchString(err.Error()) || time.Now().After(deadline) {
			return rows, err
		}
	}
}

// noNodeYet is how a statement fails, before it has done anything, until the node has announced its connectors.
var noNodeYet = regexp.MustCompile("No (worker )?nodes available|sortedCandidates is null")

func (c *Coordinator) execute(sql string) (Rows, error) {
	var rows Rows
	page, err := c.fetch(http.MethodPost, c.url+"/v1/statement", sql)
	for ; err == nil; page, err = c.fetch(http.MethodGet, page.NextURI, "") {
		if page.Error != nil {
			return nil, errors.New(page.Error.FailureInfo.String())
		}
		for _, values := range page.Data {
			row := make([]string, len(values))
			for i, value := range values {
				row[i] = jsonText(value)
			}
			rows = append(rows, row)
		}
		if page.NextURI == "" {
			return rows, nil
		}
	}
	return nil, err
}

func jsonText(value json.RawMessage) string {
	text := Null // Decoding null leaves it so.
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, value) // The page's decoder has checked it.
	return compact.String()
}

func (c *Coordinator) fetch(method, url, body string) (resultPage, error) {
	var page resultPage
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return page, err
	}
	header := "X-" + c.dialect.name + "-"
	request.Header.Set(header+"User", "test")
	request.Header.Set(header+"Time-Zone", "UTC")
	// Without this, Trino rounds timestamps to milliseconds.
	request.Header.Set(header+"Client-Capabilities", "PARAMETRIC_DATETIME")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return page, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return page, fmt.Errorf("%s: %s", response.Status, text)
	}
	err = json.NewDecoder(response.Body).Decode(&page)
	return page, err
}

// Query is Try for a statement that must succeed.
func (c *Coordinator) Query(t testing.TB, sql string) Rows {
	t.Helper()
	return query(t, c, sql)
}
