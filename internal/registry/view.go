package registry

import (
	"cmp"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/cuboid-db/cuboid/cubestore"
)

// A View is a view of the store, with the mappings that Postgres has made of its values.
// One with a delta serves a single query, and remembers none.
type View struct {
	*cubestore.View
	stored *View // the same without the delta, if there is one
	// Large mappings are kept apart, so that few of them are held.
	small, large *lru.Cache[MappingKey, *cubestore.Mapping]
	labels       *lru.Cache[LabelsKey, *Labels]
	derived      sync.Map // each *Bounds by its dimension, and each *Order by its orderKey
}

// A MappingKey is all that a mapping of a view's values depends on.
type MappingKey struct {
	SQL, Environment, Params string
}

const (
	smallMappings = 1024
	smallTuples   = 1 << 14
	largeMappings = 16
)

func newView(view *cubestore.View) *View {
	v := &View{View: view}
	v.small, _ = lru.New[MappingKey, *cubestore.Mapping](smallMappings) // fails only for a size below 1
	v.large, _ = lru.New[MappingKey, *cubestore.Mapping](largeMappings)
	v.labels, _ = lru.New[LabelsKey, *Labels](keptLabels)
	return v
}

// With returns the view with a delta. Its tuples begin with those of v, numbered alike.
func (v *View) With(delta *cubestore.Delta) (*View, error) {
	view, err := v.View.With(delta)
	return &View{View: view, stored: v}, err
}

// Stored returns the view without its delta.
func (v *View) Stored() *View { return cmp.Or(v.stored, v) }

// Mapping returns a remembered mapping, or nil.
func (v *View) Mapping(key MappingKey) *cubestore.Mapping {
	if v.small == nil {
		return nil
	}
	m, ok := v.small.Get(key)
	if !ok {
		m, _ = v.large.Get(key)
	}
	return m
}

// Remember keeps a mapping of some number of tuples.
func (v *View) Remember(key MappingKey, m *cubestore.Mapping, tuples int) {
	switch {
	case v.small == nil:
	case tuples <= smallTuples && len(key.SQL)+len(key.Params) <= smallTuples:
		v.small.Add(key, m)
	default:
		v.large.Add(key, m)
	}
}

// remembered returns what a view keeps under a key, working it out if need be.
func remembered[K comparable, V *Order | *Bounds](v *View, key K, compute func() (V, error)) (V, error) {
	if known, ok := v.derived.Load(key); ok {
		return known.(V), nil //nolint:forcetypeassert // each type of key has one type of value
	}
	value, err := compute()
	if err == nil {
		v.derived.Store(key, value)
	}
	return value, err
}
