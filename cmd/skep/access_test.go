package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
	"github.com/beltran/gohive"
	hms "github.com/beltran/gohive/hive_metastore"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/access"
	"github.com/skep-lake/skep/internal/access/accesstest"
	"github.com/skep-lake/skep/internal/hudi/huditest"
	"github.com/skep-lake/skep/internal/pgserver/pgtest"
	"github.com/skep-lake/skep/internal/wire"
	"github.com/skep-lake/skep/metastore"
	"github.com/skep-lake/skep/metastore/metastoretest"
)

const adaPassword = "open, sesame?"

// A securedServer has ada (read-write, by password), etl (read-write, token), analyst (read-only,
// token) and root (admin, certificate).
type securedServer struct {
	*accesstest.Site
	t                    *testing.T
	etl, analyst, root   string
	thrift, hs2, web     string
	watched, secretsFile string

	mu sync.Mutex
	// said is all that the server and the commands have written.
	said strings.Builder
}

func (s *securedServer) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.said.Write(p)
}

func (s *securedServer) transcript() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.said.String()
}

func (s *securedServer) eventually(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("never saw %s in:\n%s", what, s.transcript())
		}
	}
}

// await returns the last group of a pattern, once that has been said.
func (s *securedServer) await(pattern string) string {
	s.t.Helper()
	var match []string
	s.eventually(pattern, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(s.transcript())
		return match != nil
	})
	return match[len(match)-1]
}

func (s *securedServer) audited(user, port, rest string) {
	s.t.Helper()
	s.await("msg=audit user=" + regexp.QuoteMeta(user) + " port=" + port + ` client=\S+ action=` + rest)
}

func (s *securedServer) expect(code int, want, stdin string, args ...string) {
	s.t.Helper()
	var out strings.Builder
	both := io.MultiWriter(&out, s)
	if got := run(s.t.Context(), args, strings.NewReader(stdin), both, both); got != code || !strings.Contains(out.String(), want) {
		s.t.Errorf("%q: exit %d, want %d and %q in:\n%s", args, got, code, want, &out)
	}
}

func (s *securedServer) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *securedServer) uri(parameters string) string {
	return "thrift+tls://" + s.thrift + "?ca=" + s.CA + parameters
}

func startSecured(t *testing.T) *securedServer {
	onFreePorts(t)
	s := &securedServer{Site: accesstest.New(t), t: t, watched: t.TempDir(), secretsFile: filepath.Join(t.TempDir(), "token")}
	t.Setenv("SKEP_USERS", s.Users)
	s.expect(0, "", adaPassword+"\r\n", "user", "add", "ada", "--right", "read-write", "--new-password")
	_, printed := outcomeOf(t, "user", "add", "etl", "--right", "read-write", "--new-token")
	s.must(os.WriteFile(s.secretsFile, []byte(printed), 0o600))
	s.etl, s.analyst, s.root = strings.TrimSpace(printed), s.Token("analyst", access.Read), s.Certificate("root", access.Admin)
	t.Setenv("SKEP_PASSWORD", adaPassword)
	t.Setenv("ANALYST_TOKEN", s.analyst)

	ctx, stop := context.WithCancel(t.Context())
	args := append([]string{"serve", "--demo", "--database-url", pgtest.URL(t) + "&password=sesame", "--watch", s.watched, "--watch-interval", "50ms"}, s.Flags()...)
	exit := make(chan int, 1)
	go func() { exit <- run(ctx, args, nil, s, s) }()
	t.Cleanup(func() {
		if stop(); <-exit != 0 {
			t.Error(s.transcript())
		}
	})
	s.thrift, s.hs2, s.web = s.await(`thrift\+tls://(\S+)`), s.await(`hive2://(\S+)/`), s.await(`https://[\d.:]+`)
	s.await("demo.harvests is ready")
	return s
}

func TestSecuredServer(t *testing.T) {
	s := startSecured(t)
	for _, part := range []struct {
		name string
		run  func(*securedServer)
	}{
		{"commands", testSecuredCommands}, {"refusals", testRefusals}, {"HiveServer2", testSecuredHiveServer}, {"HTTP", testSecuredHTTP},
		{"rotation", testRotation}, {"secrets", testNoSecretIsShown},
	} {
		t.Run(part.name, func(t *testing.T) {
			s.t = t
			part.run(s)
		})
	}
}

func testSecuredCommands(s *securedServer) {
	ada, analyst := s.uri("&user=ada"), s.uri("&user=analyst&password-env=ANALYST_TOKEN")
	s.audited("(demo)", "thrift", "create_table object=demo.harvests outcome=ok")
	s.expect(0, "", "id,name\n1,Ada\n", "write", "school.students", "--key", "id", "--metastore", ada)
	s.audited("ada", "thrift", "create_table object=school.students outcome=ok")
	s.expect(0, "1,Ada", "", "read", "school.students", "--format", "csv", "--metastore", analyst)
	s.expect(0, "school", "", "ls", "--metastore", s.uri("&cert="+s.root))

	table := filepath.Join(s.t.TempDir(), "shop.db", "orders")
	huditest.Create(s.t, table, "id INT, p STRING", "p").Commit("a")
	jdbc := func(settings string) []string {
		return []string{"sync", table, "--metastore", ada, "--with", "hive_sync.mode=jdbc", "--with", "hive_sync.jdbc_url=jdbc:hive2://" + s.hs2 + "/;ssl=true;ca=" + s.CA + settings}
	}
	s.expect(1, "wrong user name, password or token", "", jdbc(";user=ada;password=mistyped sesame")...)
	s.expect(1, "analyst has read-only", "", jdbc(";user=analyst;password-env=ANALYST_TOKEN")...)
	s.expect(0, "synced", "", jdbc(";user=etl;password-file="+s.secretsFile)...)
	s.audited("etl", "hs2", "add_partitions object=shop.orders outcome=ok")

	huditest.Create(s.t, filepath.Join(s.watched, "logs.db", "clicks"), "id INT", "").Commit("")
	s.audited("(watcher)", `""`, "create_table object=logs.clicks outcome=ok")

	// The password in the environment must not go to the other metastore, which would hang up on it.
	open := metastoretest.Start(s.t)
	s.expect(0, "verified", "", "export", open.URI, "--database", "school", "--metastore", ada)
	s.must(open.Client.CreateDatabase(s.t.Context(), &catalog.Database{Name: "moved"}))
	s.expect(0, "verified", "", "import", open.URI, "--database", "moved", "--metastore", ada)
	s.expect(1, "takes no password", "", "ls", "--metastore", open.URI+"?user=ada")
}

func testRefusals(s *securedServer) {
	analyst := s.uri("&user=analyst&password-env=ANALYST_TOKEN")
	s.expect(1, "drop_table needs the right read-write, and analyst has read-only", "", "sql", "DROP TABLE school.students", "--metastore", analyst)
	s.audited("analyst", "thrift", "drop_table object=school.students outcome=denied")
	s.expect(1, "needs a client certificate, password or token", "", "ls", "--metastore", s.uri(""))
	s.expect(1, "needs a client certificate, password or token", "", "ls", "--metastore", s.uri("&cert="+s.Issue("ada")))
	s.expect(1, "certificate", "", "ls", "--metastore", s.uri("&cert="+accesstest.New(s.t).Issue("root")))
	s.expect(1, "x509", "", "ls", "--metastore", "thrift+tls://"+s.thrift+"?user=ada")
	s.expect(1, "use thrift+tls://", "", "ls", "--metastore", "thrift://"+s.thrift)

	ctx := s.t.Context()
	if _, err := metastore.DialWithPassword(ctx, s.uri("&user=ada"), "mistyped sesame"); !errors.Is(err, catalog.ErrDenied) || errors.Is(err, metastore.ErrUnavailable) {
		s.t.Errorf("a wrong password: %v", err)
	}
	for parameters, want := range map[string]error{"&user=ada": catalog.ErrDenied, "&cert=" + s.root: nil} {
		client, err := metastore.Dial(ctx, s.uri(parameters))
		s.must(err)
		if err := errors.Join(client.CreateRole(ctx, catalog.Role{Name: "auditors"}), client.Close()); !errors.Is(err, want) {
			s.t.Errorf("a role made with %s: %v", parameters, err)
		}
	}

	settings := s.tlsSettings()
	config, err := settings.TLSConfig("localhost")
	s.must(err)
	socket := thrift.NewTSSLSocketConf(s.thrift, &thrift.TConfiguration{TLSConfig: config})
	s.must(socket.Open())
	defer socket.Close()
	stranger := hms.NewThriftHiveMetastoreClientFactory(thrift.NewTBufferedTransport(socket, 4096), thrift.NewTBinaryProtocolFactoryConf(nil))
	_, _ = stranger.SetUgi(ctx, "root", []string{"admin"})
	if names, err := stranger.GetAllDatabases(ctx); err == nil || !strings.Contains(err.Error(), catalog.DeniedText) {
		s.t.Errorf("after set_ugi: %q, %v", names, err)
	}
	_, _ = stranger.GetDatabase(ctx, strings.Repeat("x", 70<<10))
	s.await("the limit is 64 KiB")
}

func (s *securedServer) tlsSettings() *access.Client {
	settings := &access.Client{TLS: true}
	settings.Set("ca", s.CA)
	return settings
}

func testSecuredHiveServer(s *securedServer) {
	connect := func(auth, cert string) (*gohive.Connection, error) {
		settings, config := s.tlsSettings(), gohive.NewConnectConfiguration()
		settings.Set("cert", cert)
		var err error
		config.TLSConfig, err = settings.TLSConfig("localhost")
		s.must(err)
		config.Username, config.Password = "ada", "anonymous"
		address, err := net.ResolveTCPAddr("tcp", s.hs2)
		s.must(err)
		return gohive.Connect(address.IP.String(), address.Port, auth, config)
	}
	if session, err := connect("NOSASL", ""); err == nil {
		cursor := session.Cursor()
		if cursor.Exec(s.t.Context(), "SHOW DATABASES"); cursor.Err == nil {
			s.t.Error("a stranger ran a statement")
		}
		_ = session.Close() // it never began
	}
	s.audited(`""`, "hs2", `"open a session" object="" outcome=denied`)

	session, err := connect("NONE", s.root)
	s.must(err)
	defer session.Close()
	cursor := session.Cursor()
	cursor.Exec(s.t.Context(), "CREATE DATABASE owned")
	s.must(cursor.Err)
	s.expect(0, "root", "", "describe", "owned", "--metastore", s.uri("&user=ada"))
}

func testSecuredHTTP(s *securedServer) {
	config, err := s.tlsSettings().TLSConfig("localhost")
	s.must(err)
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: config}}
	defer web.CloseIdleConnections()
	for _, c := range []struct {
		path, user, password string
		status               int
		shows                string
	}{
		{"/readyz", "", "", 200, "ok"},
		{"/", "", "", 401, "Sign in"},
		{"/api/v1/databases", "ada", "mistyped sesame", 401, "wrong user name"},
		{"/databases/school/tables/students/connect", "ada", adaPassword, 200, "?user=ada"},
		{"/api/v1/databases/school/tables/students", "any", s.analyst, 200, "students"},
		{"/metrics", "any", s.analyst, 200, "skep_thrift"},
	} {
		request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.web+c.path, nil)
		if s.must(err); c.user != "" {
			request.SetBasicAuth(c.user, c.password)
		}
		response, err := web.Do(request)
		s.must(err)
		body, err := io.ReadAll(io.TeeReader(response.Body, s))
		s.must(errors.Join(err, response.Body.Close()))
		asks := strings.HasPrefix(response.Header.Get("WWW-Authenticate"), "Basic ")
		if response.StatusCode != c.status || !strings.Contains(string(body), c.shows) || asks != (c.status == http.StatusUnauthorized) {
			s.t.Errorf("%s as %q: %s, %.300s", c.path, c.user, response.Status, body)
		}
	}

	path := "/metastore"
	overHTTP := func(token, origin string) *hms.ThriftHiveMetastoreClient {
		transport, err := thrift.NewTHttpClientWithOptions(s.web+path, thrift.THttpClientOptions{Client: web})
		s.must(err)
		for name, value := range map[string]string{"Authorization": token, "Origin": origin, "x-actor-username": "root"} {
			transport.(*thrift.THttpClient).SetHeader(name, value)
		}
		return hms.NewThriftHiveMetastoreClientFactory(transport, thrift.NewTBinaryProtocolFactoryConf(nil))
	}
	ctx := s.t.Context()
	if names, err := overHTTP("Bearer "+s.analyst, "").GetAllDatabases(ctx); err != nil || !strings.Contains(strings.Join(names, " "), "school") {
		s.t.Errorf("with a token: %q, %v", names, err)
	}
	for want, client := range map[string]*hms.ThriftHiveMetastoreClient{
		"401": overHTTP("", ""), "403": overHTTP("Bearer "+s.etl, "https://elsewhere.example"), "analyst has read-only": overHTTP("Bearer "+s.analyst, ""),
	} {
		if err := client.CreateDatabase(ctx, &hms.Database{Name: "web"}); err == nil || !strings.Contains(err.Error(), want) {
			s.t.Errorf("got %v, want %s", err, want)
		}
	}
	path = "/metastore/*" // as Hive 4 sends it
	s.must(overHTTP("Bearer "+s.etl, "").CreateDatabase(ctx, &hms.Database{Name: "web"}))
	s.audited("etl", "http", "create_database object=web outcome=ok")
}

func testRotation(s *securedServer) {
	ctx := s.t.Context()
	following, err := metastore.Dial(ctx, s.uri("&user=etl&password-file="+s.secretsFile))
	s.must(err)
	defer following.Close()
	stale, err := metastore.DialWithPassword(ctx, s.uri("&user=etl"), s.etl)
	s.must(err)
	defer stale.Close()

	_, printed := outcomeOf(s.t, "user", "add", "etl", "--new-token", "--replace")
	s.must(os.WriteFile(s.secretsFile, []byte(printed), 0o600))
	s.eventually("the old token refused on an open connection", func() bool {
		_, err := stale.DatabaseNames(ctx)
		return errors.Is(err, catalog.ErrDenied)
	})
	s.must(following.CreateDatabase(ctx, &catalog.Database{Name: "rotated"}))
}

func testNoSecretIsShown(s *securedServer) {
	ada := s.uri("&user=ada")
	s.expect(1, "SKEP_PASSWORD", "", "ls", "--metastore", "thrift://ada:"+s.etl+"@"+s.thrift)
	s.expect(1, "SKEP_PASSWORD", "", "ls", "--metastore", s.uri("&user=etl&token="+s.etl))
	s.expect(0, "", "id\n1\n", "write", "school.marks", "--key", "id", "--metastore", ada, "--with", "hive_sync.mode=jdbc",
		"--with", "hive_sync.jdbc_url=jdbc:hive2://"+s.hs2+"/;ssl=true;ca="+s.CA, "--with", "hive_sync.username=ada", "--with", "hive_sync.password="+adaPassword,
		"--with", "hadoop.fs.s3a.access.key=sesame", "--with", "hadoop.fs.s3a.secret.key=sesame", "--with", "accessKeySecret=sesame")
	s.expect(2, "expected name=value", "", "read", "school.marks", "--with", "hadoop.fs.s3a.secret.key:sesame")
	s.expect(2, "unknown command", "", "serve", "postgres://skep:sesame@127.0.0.1:1/skep")
	s.expect(0, "", "", "describe", "school.marks", "--full", "--metastore", ada)
	s.expect(0, "CREATE", "", "sql", "SHOW CREATE TABLE school.marks; SHOW CREATE TABLE school.students; SHOW CREATE TABLE shop.orders", "--metastore", ada)
	s.expect(0, "etl      read-write  token", "", "user", "list")
	s.expect(0, "--right", "", "user", "add", "--help")
	for _, command := range newRootCommand().Commands() {
		s.expect(0, "Usage", "", command.Name(), "--help")
	}

	client, err := metastore.Dial(s.t.Context(), ada)
	s.must(err)
	defer client.Close()
	entry, err := client.Table(s.t.Context(), catalog.TableName{Database: "school", Table: "marks"})
	s.must(err)
	places := map[string]string{"the output": s.transcript(), "the catalog": string(wire.Encode(entry))}
	for _, root := range []string{os.Getenv("SKEP_DATA_DIR"), s.Users} {
		s.must(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := os.ReadFile(path)
			places[path] = string(data)
			return err
		}))
	}
	if len(places) < 10 {
		s.t.Errorf("only %d places were searched", len(places))
	}
	for place, text := range places {
		for _, secret := range []string{"sesame", s.etl, s.analyst} {
			if strings.Contains(text, secret) {
				s.t.Errorf("%s holds %s", place, secret)
			}
		}
	}
}

func TestExposure(t *testing.T) {
	for options, want := range map[accessOptions]string{
		{}:                      "--insecure-allow-anyone",
		{cert: "c"}:             "--insecure-allow-anyone",
		{users: "u"}:            "need TLS",
		{users: "u", cert: "c"}: "",
		{allowAnyone: true}:     "",
	} {
		if err := options.checkExposure(net.IPv4zero); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v, want %q", options, err, want)
		}
	}
}

func TestUserCommandRefusals(t *testing.T) {
	t.Setenv("SKEP_USERS", "")
	expectOutcome(t, exitUsage, "--users is needed", "user", "list")
	t.Setenv("SKEP_USERS", filepath.Join(t.TempDir(), "users"))
	expectOutcome(t, exitUsage, "--right", "user", "add", "ada", "--new-token")
	expectOutcome(t, exitUsage, "--new-token", "user", "add", "ada", "--right", "admin")
	expectOutcome(t, exitFailure, "no user ada", "user", "remove", "ada")
	expectOutcome(t, 0, "", "user", "add", "ada", "--right", "admin", "--certificate")
	expectOutcome(t, 0, "", "user", "remove", "ada")
	if code, out := outcomeOf(t, "user", "list"); code != 0 || out != "" {
		t.Errorf("exit %d, %q", code, out)
	}
}
