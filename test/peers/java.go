//go:build linux

package peers

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const mavenDependencyPlugin = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"

// hadoopOpens lets Hadoop's and Hive's reflection work on Java 17.
var hadoopOpens = []string{
	"--add-opens=java.base/java.net=ALL-UNNAMED",
	"--add-opens=java.base/java.lang=ALL-UNNAMED",
	"--add-opens=java.base/java.nio=ALL-UNNAMED",
	"--add-opens=java.base/java.util=ALL-UNNAMED",
}

func javaHome() (string, error) {
	dir, err := conda("openjdk=17.0.18")
	return filepath.Join(dir, "lib", "jvm"), err
}

// jvmFlags are the flags of every JVM, but for the size of its heap.
func jvmFlags() []string {
	flags := []string{"-Djava.net.preferIPv4Stack=true", "-Duser.timezone=UTC", "-Dfile.encoding=UTF-8"}
	if mode == ForTests {
		flags = append(flags, "-XX:TieredStopAtLevel=1")
	}
	return flags
}

func heapSize() string {
	if mode == ForTests {
		return "2g"
	}
	return "6g"
}

// jvmEnv is the environment that confines a JVM's listeners to loopback.
func jvmEnv() ([]string, error) {
	source := asset("loopback.c")
	dir, err := install(versioned("loopback", source), func(dir string) error {
		if err := writeFiles(dir, map[string]string{"loopback.c": source}); err != nil {
			return err
		}
		cc := exec.Command("cc", "-shared", "-fPIC", "-O2", "-o", "loopback.so", "loopback.c")
		cc.Dir = dir
		_, err := output(cc)
		return err
	})
	return append(os.Environ(), "LD_PRELOAD="+filepath.Join(dir, "loopback.so"), "TZ=UTC", "LC_ALL=C.UTF-8"), err
}

// jvmCommand prepares a run of the Java in home. The arguments may begin with more JVM flags.
func jvmCommand(home string, classPath []string, args ...string) (*exec.Cmd, error) {
	env, err := jvmEnv()
	if err != nil {
		return nil, err
	}
	flags := append(jvmFlags(), "-Xmx"+heapSize(), "-cp", strings.Join(classPath, ":"))
	cmd := exec.Command(filepath.Join(home, "bin", "java"), append(flags, args...)...)
	cmd.Env = env
	return cmd, nil
}

// javaCommand is jvmCommand for Hadoop-based code on Java 17.
func javaCommand(classPath []string, args ...string) (*exec.Cmd, error) {
	home, err := javaHome()
	if err != nil {
		return nil, err
	}
	return jvmCommand(home, classPath, slices.Concat(hadoopOpens, args)...)
}

// Java compiles and runs a program of one source file on Java 17, and returns what it printed.
func Java(t testing.TB, classPath []string, sourceFile string, args ...string) string {
	t.Helper()
	source := must(filepath.Abs(sourceFile))(t)
	cmd := must(javaCommand(classPath, append([]string{source}, args...)...))(t)
	cmd.Dir = t.TempDir()
	return must(output(cmd))(t)
}

// Java8 is Java on Presto's Java 8, for the parts of Hive 3 that run on no later one.
func Java8(t testing.TB, classPath []string, sourceFile string, args ...string) string {
	t.Helper()
	home, dir := must(conda("presto-server="+presto.version))(t), t.TempDir()
	must(output(exec.Command(filepath.Join(home, "bin", "javac"),
		"-encoding", "UTF-8", "-proc:none", "-cp", strings.Join(classPath, ":"), "-d", dir, sourceFile)))(t)
	class := strings.TrimSuffix(filepath.Base(sourceFile), ".java")
	cmd := must(jvmCommand(home, append([]string{dir}, classPath...), append([]string{class}, args...)...))(t)
	cmd.Dir = dir
	return must(output(cmd))(t)
}

// Jar returns the path of one Maven artifact, given as group:artifact:version[:packaging[:classifier]].
func Jar(t testing.TB, coordinates string) string {
	t.Helper()
	return must(mavenArtifact(coordinates))(t)
}

func mavenArtifact(coordinates string) (string, error) {
	_, name, _ := strings.Cut(coordinates, ":")
	dir, err := install(strings.ReplaceAll(name, ":", "-"), func(dir string) error {
		return maven(dir, "copy", "-Dartifact="+coordinates)
	})
	if err != nil {
		return "", err
	}
	files, err := filepath.Glob(filepath.Join(dir, "files", "*"))
	if len(files) != 1 {
		return "", errors.Join(err, fmt.Errorf("%s holds %d files, not one", dir, len(files)))
	}
	return files[0], nil
}

// ClassPath returns the jars of Maven artifacts, each given as group:artifact:version, and of all that they need.
func ClassPath(t testing.TB, coordinates ...string) []string {
	t.Helper()
	return must(mavenClassPath(coordinates...))(t)
}

func mavenClassPath(coordinates ...string) ([]string, error) {
	var dependencies strings.Builder
	for _, artifact := range coordinates {
		parts := strings.Split(artifact, ":")
		if len(parts) != 3 {
			return nil, fmt.Errorf("%q is not group:artifact:version", artifact)
		}
		fmt.Fprintf(&dependencies, "<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>",
			parts[0], parts[1], parts[2])
	}
	pom := "<project><modelVersion>4.0.0</modelVersion><groupId>skep</groupId><artifactId>peers</artifactId><version>1</version>" +
		"<dependencies>" + dependencies.String() + "</dependencies></project>"
	dir, err := install(versioned("jars", pom), func(dir string) error {
		if err := writeFiles(dir, map[string]string{"pom.xml": pom}); err != nil {
			return err
		}
		return maven(dir, "copy-dependencies", "-DincludeScope=runtime")
	})
	if err != nil {
		return nil, err
	}
	return filepath.Glob(filepath.Join(dir, "files", "*.jar"))
}

// maven runs a goal of the dependency plugin that copies artifacts to dir/files.
func maven(dir, goal, flag string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	cmd := exec.Command("mvn", "--batch-mode", "--quiet", mavenDependencyPlugin+":"+goal, flag,
		"-DoutputDirectory="+filepath.Join(dir, "files"))
	cmd.Dir = dir
	_, err := output(cmd)
	return err
}
