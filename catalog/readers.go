package catalog

import (
	"bufio"
	"context"
	"net"
	"time"
)

// joinTime is how long a further reader may take to start. A resource group may have no slot for it until the build has ended.
const joinTime = 5 * time.Second

// A bufferedConn spares a reader most of its system calls.
type bufferedConn struct {
	net.Conn
	buffer *bufio.Reader
}

const readBuffer = 128 << 10

func (c bufferedConn) Read(p []byte) (int, error) { return c.buffer.Read(p) }

// Share opens up to n further connections that read in the snapshot: as many as the server allows. The caller must Close each.
func (s *Snapshot) Share(ctx context.Context, n int) ([]*Snapshot, error) {
	if !s.admin.Dialect.SharesSnapshots || s.family.HasExternal() {
		return nil, nil
	}
	var name string
	if err := s.admin.conn.QueryRow(ctx, "SELECT pg_export_snapshot()").Scan(&name); err != nil {
		return nil, err
	}
	var readers []*Snapshot
	for len(readers) < n {
		admin := s.connect(ctx, "REPEATABLE READ; SET TRANSACTION SNAPSHOT "+literal(name))
		if admin == nil {
			break
		}
		readers = append(readers, &Snapshot{Definition: s.Definition, admin: admin, family: s.family})
	}
	return readers, nil
}

// connect begins a transaction on a further connection, or returns nil if it fails. That keeps the short wait for
// locks, since it may queue behind DDL that waits for s.
func (s *Snapshot) connect(ctx context.Context, isolation string) *Admin {
	ctx, cancel := context.WithTimeout(ctx, joinTime)
	defer cancel()
	config := s.admin.conn.Config().Config
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return bufferedConn{conn, bufio.NewReaderSize(conn, readBuffer)}, nil
	}
	admin, err := Connect(ctx, &config, config.Database)
	if err != nil {
		return nil
	}
	admin.lockWait = s.admin.lockWait
	if err := admin.exec(ctx, admin.begin(isolation)); err != nil {
		admin.Close()
		return nil
	}
	return admin
}

// Close ends a reader that Share opened.
func (s *Snapshot) Close() { s.admin.Close() }
