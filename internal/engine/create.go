package engine

import (
	"cmp"
	"context"
	"fmt"
	"runtime"

	"github.com/google/uuid"

	"lancekeeper/internal/lance"
)

// Index describes an index to build.
type Index struct {
	Name   string         `json:"name"`
	Column string         `json:"column"`
	Type   string         `json:"kind"`
	Params map[string]any `json:"params"`
	// Parts are the groups of fragments that are built side by side. With none,
	// the index is committed empty.
	Parts [][]uint32 `json:"parts"`
	// Keep is the most segments to commit. More parts than that are merged.
	Keep int `json:"keep"`
	// Training, if set, has one model trained for all parts.
	Training *Training `json:"training"`
}

// Training sizes a model. Rates are rows for each centroid.
type Training struct {
	Partitions    int64 `json:"partitions"`
	PartitionRate int64 `json:"partition_rate"`
	CodeRate      int64 `json:"code_rate"`
}

// Described is an index's definition, as its own files have it.
type Described struct {
	Type   string         `json:"type"`
	Params map[string]any `json:"params"`
	// Segment is the index's first.
	Segment uuid.UUID `json:"segment"`
}

// CreateIndex builds an index, and puts it in place of any of that name in one commit.
func (e *Engine) CreateIndex(ctx context.Context, t Table, x Index) (Described, error) {
	err := e.mayWrite(ctx, t, x.Type)
	if err != nil {
		return Described{}, err
	}
	return Run[Described](ctx, e, "create_index", t, x)
}

func (e *Engine) mayWrite(ctx context.Context, t Table, indexType string) error {
	info, err := e.named(ctx, t)
	if err != nil || lance.Release(info.Lance).Writes(lance.Family(indexType)) {
		return err
	}
	return fmt.Errorf("a %s index that Lance %s writes can lose rows; upgrade the application", indexType, info.Lance)
}

// DescribeIndex reads the parameters that a manifest does not hold.
func (e *Engine) DescribeIndex(ctx context.Context, t Table, name string) (Described, error) {
	return Run[Described](ctx, e, "describe_index", t, map[string]any{"name": name})
}

// Machine is what the engine can build on.
type Machine struct {
	Cores int
	// Cluster is set if the cores are a Ray cluster's.
	Cluster bool
}

// MachineFor counts the cores for the table's jobs. Only the default engine uses a cluster.
func (e *Engine) MachineFor(ctx context.Context, t Table) (Machine, error) {
	info, err := e.named(ctx, t)
	if err != nil || !info.Default {
		return Machine{Cores: e.opts.cores()}, err
	}
	return e.Machine(ctx)
}

// Machine counts the default engine's cores.
func (e *Engine) Machine(ctx context.Context) (Machine, error) {
	if e.opts.RayAddress == "" {
		return Machine{Cores: e.opts.cores()}, nil
	}
	cores, err := Run[int](ctx, e, "count_cluster_cores", Table{}, struct{}{})
	return Machine{Cores: cores, Cluster: true}, err
}

func (o Options) cores() int { return cmp.Or(o.Threads, runtime.GOMAXPROCS(0)) }
