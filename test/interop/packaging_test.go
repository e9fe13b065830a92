//go:build interop

package interop

import (
	"debug/buildinfo"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/skep-lake/skep/test/peers"
)

// shell runs a script that must succeed. Its builds all have the flags of make dist, and so share their work.
func shell(t *testing.T, dir, script string, env ...string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	ours := func(variable string) bool { return strings.HasPrefix(variable, "SKEP_") }
	cmd.Dir, cmd.Env = dir, slices.Concat(slices.DeleteFunc(os.Environ(), ours), []string{"CGO_ENABLED=0", "GOFLAGS=-trimpath"}, env)
	result := peers.Measure(t, cmd)
	if result.Err != nil {
		t.Fatalf("%s: %v", script, result.Err)
	}
	return result.Stdout
}

// TestPackages takes the last commit by each road on which it reaches users.
func TestPackages(t *testing.T) {
	skipIfShort(t)
	work := t.TempDir()
	clone, archived, installed, app := filepath.Join(work, "clone"), filepath.Join(work, "archived"), filepath.Join(work, "installed"), filepath.Join(work, "app")
	shell(t, ".", `git clone --quiet "file://$(git rev-parse --show-toplevel)" "$WORK/clone"; cp -R testdata/app "$WORK"
		cd "$WORK/clone"
		make dist VERSION=v9.9.9 PLATFORMS=$PLATFORM
		(cd dist && shasum -a 256 -c SHA256SUMS)
		mkdir -p ../archived/bin
		tar -xzf dist/skep-v9.9.9-*.tar.gz -C ../archived/bin --strip-components 1
		GOBIN="$WORK/installed/bin" go install ./cmd/skep
		cd ../app
		go mod init example.org/app
		go mod edit -require github.com/skep-lake/skep@v0.0.0 -replace github.com/skep-lake/skep=../clone
		cp ../clone/go.sum .
		go build -mod=mod -o app .`, "WORK="+work, "PLATFORM="+runtime.GOOS+"/"+runtime.GOARCH)
	// What is installed must need nothing from the checkout.
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}

	if got := shell(t, archived, "bin/skep version"); !strings.HasPrefix(got, "skep v9.9.9 ") {
		t.Errorf("the archive's version is %s", got)
	}
	assertStatic(t, filepath.Join(archived, "bin", "skep"))
	info, err := buildinfo.ReadFile(filepath.Join(app, "app"))
	if err != nil || !strings.Contains(info.String(), "parquet-go") || strings.Contains(info.String(), "jackc/pgx") {
		t.Errorf("the other module's program links: %v, %v", info, err)
	}

	steps := firstSteps(t, filepath.Join(archived, "bin", "README.md"))
	for _, dir := range []string{archived, installed} {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			server := peers.StartSkepBinary(t, filepath.Join(dir, "bin", "skep"), "--demo")
			rows := shell(t, dir, steps, "SKEP_METASTORE="+server.URI)
			if !strings.Contains(rows, "Ada") || !strings.Contains(rows, "23") || strings.Contains(rows, "Chen") {
				t.Errorf("the README's steps gave:\n%s", rows)
			}
			if got, want := shell(t, app, "./app "+server.URI+" | sort"), "{1 Ada 20}\n{2 Bo 23}\n{3 Chen 19}\n{4 Dara 21}\n"; got != want {
				t.Errorf("the other module's program read:\n%s", got)
			}
			if !strings.Contains(shell(t, dir, "bin/skep completion bash"), "__start_skep") {
				t.Error("it has no completion")
			}
		})
	}
}

// firstSteps returns the first block of commands that use the binary.
func firstSteps(t *testing.T, readme string) string {
	text, err := os.ReadFile(readme)
	for _, rest := range strings.Split(string(text), "```sh\n")[1:] {
		if block, _, _ := strings.Cut(rest, "```"); strings.Contains(block, "bin/skep write") {
			return block
		}
	}
	t.Fatalf("the README has no first steps: %v", err)
	return ""
}

func assertStatic(t *testing.T, binary string) {
	file, err := elf.Open(binary)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if libraries, err := file.ImportedLibraries(); len(libraries) > 0 || err != nil {
		t.Errorf("the binary needs %v, %v", libraries, err)
	}
}
