package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"strings"

	"github.com/cuboid-db/cuboid/internal/workload"
)

// runTriples checks a tenth of its answers, since Postgres takes long over each.
func (s *stage) runTriples(ctx context.Context) error {
	if err := s.needCube(ctx); err != nil {
		return err
	}
	dimensions, err := s.cuboid.row(ctx, "SELECT array_to_string(dimensions, ' ') FROM cuboid.cubes")
	if err != nil {
		return err
	}
	triples := shuffledTriples(strings.Fields(dimensions[0]))
	triples = triples[:min(s.triples, len(triples))]
	t := table{header: []string{fmt.Sprintf("First runs of %d triples, in milliseconds", len(triples)), "Postgres, median", "Cuboid, median", "Cuboid, slowest"}}
	for _, aggregates := range []string{"count(*), sum(cost_micros)", "count(DISTINCT user_id)"} {
		log.Printf("asking for %s", aggregates)
		var postgres, cuboid []float64
		for i, triple := range triples {
			q := workload.Query{Name: triple, SQL: fmt.Sprintf("SELECT %s, %s FROM impressions GROUP BY 1, 2, 3", triple, aggregates)}
			var want *truth
			if i%10 == 0 {
				if want, err = s.oracle.truth(ctx, q); err != nil {
					return err
				}
			}
			if want != nil {
				postgres = append(postgres, want.milliseconds)
			}
			cuboid = append(cuboid, s.timeAgainst(ctx, exactly(1), q, want, s.served("Cuboid"))...)
		}
		t.add("`"+aggregates+"`", median(postgres), median(cuboid), quantile(cuboid, 1))
	}
	t.print(s.out)
	return nil
}

func shuffledTriples(names []string) (triples []string) {
	for a := range names {
		for b := range a {
			for c := range b {
				triples = append(triples, names[c]+", "+names[b]+", "+names[a])
			}
		}
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(triples), func(i, j int) { triples[i], triples[j] = triples[j], triples[i] }) //nolint:gosec // repeatable, not secret
	return triples
}
