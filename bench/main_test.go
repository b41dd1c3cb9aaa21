package main

import (
	"context"
	"log"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/cuboid-db/cuboid/internal/localproxy"
)

// cuboidBinary is compiled once for all tests.
var cuboidBinary string

func TestMain(m *testing.M) {
	code := 0
	err := withRig("", func(r *rig) (err error) {
		if cuboidBinary, err = localproxy.BuildCuboid(context.Background(), r.dir); err == nil {
			code = m.Run()
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func bench(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	root := rootCommand()
	root.SetArgs(append(args, "--cuboid", cuboidBinary))
	root.SetOut(&out)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

// measure runs trials as briefly as it can.
func measure(t *testing.T, args ...string) (string, error) {
	t.Helper()
	return bench(t, append([]string{"measure", "--budget=0", "--warm-up=0", "--rounds=1"}, args...)...)
}

// completeRows counts the rows of a report's tables in which no figure is missing.
func completeRows(report string) int {
	return len(regexp.MustCompile(`(?m)^\| [^|]+ \|( -?[\d.]+ \|)+$`).FindAllString(report, -1))
}
