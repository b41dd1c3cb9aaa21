package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/cuboid-db/cuboid/catalog"
)

const (
	// linger is under the five seconds for which DROP DATABASE waits for other connections.
	linger = 2 * time.Second
	// presentTimeout is how long a query waits for this check before it passes through.
	presentTimeout = 2 * time.Second
	// presentUses bounds the statements that one connection prepares.
	presentUses = 10_000
)

// present reads the catalogs outside any client's snapshot, on one short-lived connection per database.
type present struct {
	upstream  *pgconn.Config
	observers sync.Map // database name to *observer
	kinds     sync.Map // each catalog.Kind that comes with Postgres to its rewrite.ShapeColumn
}

type observer struct {
	turn  chan struct{} // full while the fields below are in use
	admin *catalog.Admin
	uses  int
	timer *time.Timer
	// wanted is when a new session last had a use for it, in Unix nanoseconds.
	wanted  atomic.Int64
	failing atomic.Bool // its latest use
}

func (p *present) observer(database string) *observer {
	entry, ok := p.observers.Load(database)
	if !ok {
		entry, _ = p.observers.LoadOrStore(database, &observer{turn: make(chan struct{}, 1)})
	}
	return entry.(*observer) //nolint:forcetypeassert // nothing else is stored
}

// isInDemand notes that a new session has a use for the connection, and reports whether another has just had one.
func (p *present) isInDemand(database string) bool {
	o, now := p.observer(database), time.Now().UnixNano()
	return now-o.wanted.Swap(now) < int64(linger) && !o.failing.Load()
}

// use lends the database's connection to work.
func (p *present) use(ctx context.Context, database string, work func(context.Context, *catalog.Admin) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, presentTimeout)
	defer cancel()
	o := p.observer(database)
	select {
	case o.turn <- struct{}{}:
		defer func() { <-o.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { o.failing.Store(err != nil) }()
	if o.admin == nil {
		admin, err := catalog.Connect(ctx, p.upstream, database)
		if err != nil {
			return err
		}
		o.admin, o.uses, o.timer = admin, 0, time.AfterFunc(linger, o.close)
	}
	o.timer.Reset(linger)
	err = work(ctx, o.admin)
	if o.uses++; err != nil || o.uses == presentUses {
		o.disconnect()
	}
	return err
}

func (o *observer) close() {
	o.turn <- struct{}{}
	o.disconnect()
	<-o.turn
}

func (o *observer) disconnect() {
	if o.admin != nil {
		o.timer.Stop()
		o.admin.Close()
		o.admin = nil
	}
}

func (p *present) close() {
	for _, entry := range p.observers.Range {
		entry.(*observer).close() //nolint:forcetypeassert // nothing else is stored
	}
}
