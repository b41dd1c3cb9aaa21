package main

import (
	"context"
	"log"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/internal/workload"
)

// A truth is Postgres's answer to a statement. It is safe for concurrent use.
type truth struct {
	transcript
	digest       digest
	milliseconds float64
	agreed       sync.Map // of comparisons that found the same rows
}

type comparison struct {
	digest digest
	exact  bool
}

// compare decodes only rows that it has not met before, so that checking every run costs little.
func (t *truth) compare(got transcript, exact bool) error {
	this := comparison{got.digest(), exact}
	if _, known := t.agreed.Load(this); known || this.digest == t.digest {
		return nil
	}
	read := portableCell
	if exact {
		read = exactCell
	}
	err := agree(t.answer(read), got.answer(read))
	if err == nil {
		t.agreed.Store(this, true)
	}
	return err
}

// An oracle asks Postgres each statement once, since that takes most of a run's time.
type oracle struct {
	postgres *client
	checked  []string // names of queries, or none for all
	truths   map[string]*truth
}

// truth returns nil for a query that is not to be checked.
func (o *oracle) truth(ctx context.Context, q workload.Query) (*truth, error) {
	if known := o.truths[q.SQL]; known != nil || len(o.checked) > 0 && !slices.Contains(o.checked, q.Name) {
		return known, ctx.Err()
	}
	log.Printf("asking Postgres for %s", q.Name)
	got, elapsed, err := o.postgres.exchange(&pgproto3.Query{String: q.SQL})
	if err != nil {
		return nil, err
	}
	o.truths[q.SQL] = &truth{transcript: slices.Clone(got), digest: got.digest(), milliseconds: milliseconds(elapsed)}
	return o.truths[q.SQL], nil
}

// forget is for when the tables have changed.
func (o *oracle) forget() { clear(o.truths) }
