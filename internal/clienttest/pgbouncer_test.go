//go:build clients

package clienttest

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/cuboid-db/cuboid/internal/localproxy"
)

func pgBouncer(ctx context.Context, dir, upstreamURL string) (*localproxy.Process, error) {
	return localproxy.StartPgBouncer(ctx, dir, upstreamURL, localproxy.Transactions)
}

func TestPgBouncerInFront(t *testing.T) {
	t.Parallel()
	// Among several clients, only a transaction keeps a query and its SHOW on one of Cuboid's sessions.
	newSite(t, cuboid, pgBouncer).checkPooled(t, "BEGIN;", "COMMIT;")
}

func TestPgBouncerBehind(t *testing.T) {
	t.Parallel()
	// Outside a transaction, each step that Cuboid takes for a query may meet another server connection.
	newSite(t, pgBouncer, cuboid).checkPooled(t, "", "")
}

// checkPooled uses no named statements, which transaction pooling does not keep.
func (s site) checkPooled(t *testing.T, begin, commit string) {
	t.Helper()
	t.Run("psql", func(t *testing.T) { s.check(t, s.psql()) })
	t.Run("pgx", func(t *testing.T) { s.check(t, pgxClient(pgx.QueryExecModeExec)) })
	for _, protocol := range []string{"simple", "extended"} {
		t.Run("pgbench "+protocol, func(t *testing.T) { s.checkConcurrently(t, protocol, begin, commit) })
	}
}
