package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/proxy"
)

// onOwn lends work a session on one of the upstream role's connections, which it leaves ready for a query.
func (e *Engine) onOwn(ctx context.Context, conn *pgconn.PgConn, database string, work func(*session, *link) error) (pgconn.CommandTag, error) {
	own := &ownConnection{ctx: ctx, conn: conn, database: database}
	s := &session{engine: e, client: own}
	l := &link{x: own, cache: &s.statements}
	err := work(s, l)
	if _, failed := errors.AsType[*pgconn.PgError](err); err == nil || failed {
		err = cmp.Or(l.settle(), err)
	}
	if err != nil && own.unsettled {
		own.abandon()
	}
	return own.tag, err
}

// An ownConnection is one of the upstream role's, in a transaction block, as a conduit and a peer.
type ownConnection struct {
	ctx      context.Context //nolint:containedctx // a conduit's methods take none
	conn     *pgconn.PgConn
	database string

	queued    []byte
	written   chan struct{} // closed when the latest write has ended
	unsettled bool          // something was sent since the last ReadyForQuery
	current   []byte
	tag       pgconn.CommandTag // the latest
	err       error
}

func (c *ownConnection) Database() string             { return c.database }
func (c *ownConnection) Parameter(name string) string { return c.conn.ParameterStatus(name) }
func (c *ownConnection) Cycle() uint64                { return 0 }
func (c *ownConnection) State() proxy.TxState         { return proxy.InBlock }

func (c *ownConnection) Send(msgs ...pgproto3.FrontendMessage) {
	for i := 0; i < len(msgs) && c.err == nil; i++ {
		c.queued, c.err = msgs[i].Encode(c.queued)
	}
	c.unsettled = true
}

func (c *ownConnection) Meanwhile(work func()) { work() }

// write does so in the background, since Postgres stops reading while its replies go unread.
func (c *ownConnection) write() {
	data, earlier, done := c.queued, c.written, make(chan struct{})
	c.queued, c.written = nil, done
	socket := c.conn.Conn()
	go func() {
		defer close(done)
		if earlier != nil {
			<-earlier
		}
		_, _ = socket.Write(data) // the next read fails too
	}()
}

func (c *ownConnection) Next() (kind byte, err error) {
	if c.err == nil && len(c.queued) > 0 {
		c.write()
	}
	for c.err == nil {
		var m pgproto3.BackendMessage
		if m, c.err = c.conn.ReceiveMessage(c.ctx); c.err != nil {
			c.err = errors.New(c.err.Error()) // a FATAL must not pass for a failed probe
			break
		}
		switch m := m.(type) {
		case *pgproto3.ParameterStatus, *pgproto3.NotificationResponse:
			continue
		case *pgproto3.CommandComplete:
			c.tag = pgconn.NewCommandTag(string(m.CommandTag))
		case *pgproto3.ReadyForQuery:
			c.unsettled = false
		}
		if c.current, c.err = m.Encode(c.current[:0]); c.err == nil {
			return c.current[0], nil
		}
	}
	return 0, c.err
}

func (c *ownConnection) Body() ([]byte, error) {
	const header = 5
	if c.err != nil {
		return nil, c.err
	}
	return c.current[header:], nil
}

// abandon stops whatever is running, and closes the connection, whose replies are out of step.
func (c *ownConnection) abandon() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), presentTimeout)
	defer cancel()
	_ = c.conn.CancelRequest(ctx) // the server rolls back either way
	_ = c.conn.Close(ctx)
}
