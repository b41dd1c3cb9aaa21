package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/internal/workload"
)

// sessionSettings are given at login, so that a new connection needs no further round trip.
var sessionSettings = map[string]string{"work_mem": "256MB", "TimeZone": "UTC", "DateStyle": "ISO"}

// A client is a session with Postgres or Cuboid. What it times, it reads into one buffer and decodes afterwards, so that
// a figure holds next to none of a driver's work.
type client struct {
	*pgconn.PgConn
	config  *pgconn.Config
	unwatch func() bool
	inbox   []byte
}

// connect opens a session, which is closed when the run ends.
func (r *rig) connect(ctx context.Context, databaseURL string) (*client, error) {
	c := &client{}
	r.onClose(c.hangUp)
	return c, c.dial(ctx, databaseURL)
}

// dial replaces the client's session by one at another URL.
func (c *client) dial(ctx context.Context, databaseURL string) (err error) {
	if c.config, err = pgconn.ParseConfig(databaseURL); err != nil {
		return err
	}
	maps.Copy(c.config.RuntimeParams, sessionSettings)
	return c.redial(ctx)
}

// redial replaces the client's session by a new one, which the end of the context breaks.
func (c *client) redial(ctx context.Context) error {
	if err := c.hangUp(); err != nil {
		return err
	}
	conn, err := pgconn.ConnectConfig(ctx, c.config)
	if err == nil {
		c.PgConn, c.unwatch = conn, context.AfterFunc(ctx, func() { _ = conn.Conn().SetDeadline(time.Now()) })
	}
	return err
}

func (c *client) hangUp() error {
	if c.PgConn == nil {
		return nil
	}
	c.unwatch()
	return c.Close(context.Background())
}

// do runs statements whose results and time do not matter.
func (c *client) do(ctx context.Context, statements string) error {
	return c.Exec(ctx, statements).Close()
}

// row returns the one row of a query.
func (c *client) row(ctx context.Context, sql string) ([]string, error) {
	result, _, err := workload.Run(ctx, c.PgConn, sql)
	if err != nil {
		return nil, err
	}
	if len(result.Rows) != 1 {
		return nil, fmt.Errorf("got %d rows from %s", len(result.Rows), sql)
	}
	var values []string
	for _, value := range result.Rows[0] {
		values = append(values, string(value))
	}
	return values, nil
}

// checkRoute fails unless the session's last query took one of these routes.
func (c *client) checkRoute(ctx context.Context, wanted ...string) error {
	route, reason, err := workload.Route(ctx, c.PgConn)
	if err == nil && !slices.Contains(wanted, route) {
		return fmt.Errorf("the route was %q, not %q: %s", route, wanted[0], reason)
	}
	return err
}

// ask sends a statement in the simple protocol.
func (c *client) ask(_ context.Context, sql string) (reply, time.Duration, error) {
	return c.exchange(&pgproto3.Query{String: sql})
}

// askAnew logs in before it asks, and times both.
func (c *client) askAnew(ctx context.Context, sql string) (reply, time.Duration, error) {
	if err := c.hangUp(); err != nil {
		return nil, 0, err
	}
	start := time.Now()
	if err := c.redial(ctx); err != nil {
		return nil, 0, err
	}
	login := time.Since(start)
	got, elapsed, err := c.ask(ctx, sql)
	return got, login + elapsed, err
}

// exchange sends messages, and times them until the server is ready again. The transcript holds until the next exchange.
func (c *client) exchange(messages ...pgproto3.FrontendMessage) (got transcript, elapsed time.Duration, err error) {
	var request []byte
	for _, message := range messages {
		if request, err = message.Encode(request); err != nil {
			return nil, 0, err
		}
	}
	// After a slow write of its own, the driver is still reading, and would take the reply.
	if err := c.SyncConn(context.Background()); err != nil {
		return nil, 0, err
	}
	start := time.Now()
	if _, err = c.Conn().Write(request); err == nil {
		err = c.readUntilReady()
	}
	elapsed = time.Since(start)
	if err != nil {
		return nil, 0, err
	}
	return c.inbox, elapsed, transcript(c.inbox).err()
}

func (c *client) readUntilReady() error {
	const leastRead = 256 << 10
	c.inbox = c.inbox[:0]
	var kind byte // of the message that ends at next
	for next := 0; kind != readyForQuery || next > len(c.inbox); {
		if next+headerSize <= len(c.inbox) {
			kind = c.inbox[next]
			next += 1 + int(binary.BigEndian.Uint32(c.inbox[next+1:]))
			continue
		}
		if cap(c.inbox)-len(c.inbox) < leastRead {
			c.inbox = slices.Grow(c.inbox, len(c.inbox)+2*leastRead)
		}
		n, err := c.Conn().Read(c.inbox[len(c.inbox):cap(c.inbox)])
		c.inbox = c.inbox[:len(c.inbox)+n]
		if err != nil {
			return errors.Join(transcript(c.inbox).err(), err)
		}
	}
	return nil
}
