package localproxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/jackc/pgx/v5/pgconn"
)

const pgBouncerConfig = `[databases]
* = host=%s port=%d

[pgbouncer]
listen_addr = %s
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
%s
default_pool_size = 100
max_client_conn = 200
ignore_startup_parameters = extra_float_digits
log_connections = 0
log_disconnections = 0
`

// Pooling is the settings by which PgBouncer reuses backends.
type Pooling string

const (
	// Transactions lends a backend for one transaction at a time.
	Transactions Pooling = "pool_mode = transaction"
	// NoReuse gives each client a new backend.
	NoReuse Pooling = "pool_mode = session\nserver_lifetime = 0"
)

// StartPgBouncer runs PgBouncer for the role and password of upstreamURL, with its files in dir, which the caller
// removes. The context bounds only the start.
func StartPgBouncer(ctx context.Context, dir, upstreamURL string, pooling Pooling) (*Process, error) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		// Debian's place for it is not on an ordinary user's PATH.
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			return nil, errors.New("PgBouncer was not found; install the package pgbouncer")
		}
	}
	upstream, err := pgconn.ParseConfig(upstreamURL)
	if err != nil {
		return nil, err
	}
	addr, err := freeAddr(ctx)
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	config, users := filepath.Join(dir, port+".ini"), filepath.Join(dir, port+".users")
	err = errors.Join(
		os.WriteFile(config, fmt.Appendf(nil, pgBouncerConfig, upstream.Host, upstream.Port, host, port, users, pooling), 0o600),
		os.WriteFile(users, fmt.Appendf(nil, "%q %q\n", upstream.User, upstream.Password), 0o600))
	if err != nil {
		return nil, err
	}
	args := []string{config}
	if os.Geteuid() == 0 {
		args = append(args, "--user=nobody") // it refuses to stay root, and reads its files first
	}
	return start(ctx, dir, addr, program, args...)
}
