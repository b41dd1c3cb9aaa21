package registry

import "github.com/cuboid-db/cuboid/cubestore"

// Labels are the cells that Postgres has written for one output, or the ranks that it has given, for each group of a key.
type Labels struct {
	Type uint32
	// Cells goes by the first of the grouping sets that are alike, and then by group. A set without the key has one cell.
	Cells map[int][][]byte
	Bytes int
}

// A LabelsKey is all that Labels depend on.
type LabelsKey struct {
	MappingKey
	Sets     string
	Groups   *cubestore.Mapping
	Format   int16
	Encoding string
}

const (
	keptLabels    = 512
	maxLabelBytes = 256 << 10
)

// Labels returns remembered labels, or nil.
func (v *View) Labels(key LabelsKey) *Labels {
	if v.labels == nil {
		return nil
	}
	labels, _ := v.labels.Get(key)
	return labels
}

// RememberLabels keeps labels unless they are large, and reports whether it did.
func (v *View) RememberLabels(key LabelsKey, labels *Labels) bool {
	kept := v.labels != nil && labels.Bytes <= maxLabelBytes
	if kept {
		v.labels.Add(key, labels)
	}
	return kept
}
