package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"net/url"
	"os"
	"regexp"
	"runtime"
	"slices"

	"github.com/cuboid-db/cuboid/internal/localproxy"
	"github.com/cuboid-db/cuboid/internal/pglocal"
)

const (
	database = "postgres" // of a private server
	events   = "events"
)

// A rig owns the processes, connections and files of one run.
type rig struct {
	dir      string
	binary   string // Cuboid's; built on first use if empty
	cleanUps []func() error
}

// withRig runs a benchmark, then undoes all that it set up, last first.
func withRig(binary string, run func(*rig) error) error {
	dir, err := os.MkdirTemp("", "cuboid-bench-")
	if err != nil {
		return err
	}
	r := &rig{dir: dir, binary: binary}
	err = run(r)
	for _, cleanUp := range slices.Backward(r.cleanUps) {
		err = errors.Join(err, cleanUp())
	}
	return errors.Join(err, os.RemoveAll(dir))
}

func (r *rig) onClose(cleanUp func() error) { r.cleanUps = append(r.cleanUps, cleanUp) }

func (r *rig) startPostgres(ctx context.Context, extra map[string]string) (*pglocal.Server, error) {
	settings := map[string]string{"shared_buffers": "4GB", "max_wal_size": "8GB"}
	maps.Copy(settings, extra)
	server, err := pglocal.Start(ctx, pglocal.Options{Settings: settings})
	if err == nil {
		r.onClose(server.Close)
	}
	return server, err
}

func (r *rig) startCuboid(ctx context.Context, upstreamURL string, flags ...string) (cuboid *localproxy.Process, err error) {
	if r.binary == "" {
		log.Print("compiling Cuboid")
		if r.binary, err = localproxy.BuildCuboid(ctx, r.dir); err != nil {
			return nil, err
		}
	}
	if cuboid, err = localproxy.StartCuboid(ctx, r.binary, r.dir, upstreamURL, flags...); err == nil {
		r.onClose(cuboid.Stop)
	}
	return cuboid, err
}

// through returns the URL of the same role and database by way of a local proxy.
func through(proxy *localproxy.Process, databaseURL string) string {
	u, err := url.Parse(databaseURL)
	if err != nil {
		panic("the URL of the database was not validated")
	}
	u.Host, u.RawQuery = proxy.Addr(), "sslmode=disable"
	return u.String()
}

var processorName = regexp.MustCompile(`model name\s*: (.*)`)

func machine() string {
	name := runtime.GOARCH
	if info, err := os.ReadFile("/proc/cpuinfo"); err == nil {
		if match := processorName.FindSubmatch(info); match != nil {
			name = string(match[1])
		}
	}
	return fmt.Sprintf("%d cores of %s", runtime.NumCPU(), name)
}

// leaveCube creates a cube with a proxy that it then stops.
func (r *rig) leaveCube(ctx context.Context, databaseURL, definition string) error {
	builder, err := r.startCuboid(ctx, databaseURL)
	if err != nil {
		return err
	}
	c, err := r.connect(ctx, through(builder, databaseURL))
	if err != nil {
		return err
	}
	return errors.Join(c.do(ctx, definition), c.hangUp(), builder.Stop())
}

// undoWith runs statements when the run ends, in a session that an interrupted query cannot have broken.
func (r *rig) undoWith(ctx context.Context, databaseURL string, statements ...string) error {
	ctx = context.WithoutCancel(ctx)
	c, err := r.connect(ctx, databaseURL)
	if err != nil {
		return err
	}
	for _, sql := range slices.Backward(statements) {
		r.onClose(func() error { return c.do(ctx, sql) })
	}
	return nil
}
