package actions

import (
	"context"

	"lancekeeper/internal/engine"
	"lancekeeper/internal/plan"
)

func createIndices(ctx context.Context, t Target, work plan.CreateIndices) (Result, error) {
	result, err := eachIndex(ctx, namesOf(work.Builds), func(i int) (engine.Described, error) {
		return createIndex(ctx, t, work.Builds[i])
	})
	for _, b := range work.Builds {
		_, built := result.Described[b.Name]
		if built {
			result.Figures["indices_built"]++
		}
		if built && !b.Empty {
			result.Figures["rows_indexed"], _ = t.Snapshot.Rows()
		}
	}
	return result, err
}

func describeIndices(ctx context.Context, t Target, work plan.DescribeIndices) (Result, error) {
	result, err := eachIndex(ctx, namesOf(work.Builds), func(i int) (engine.Described, error) {
		return t.Engine.DescribeIndex(ctx, t.at(t.Snapshot), work.Builds[i].Name)
	})
	for range result.Described {
		result.Figures["indices_examined"]++
	}
	return result, err
}

func namesOf(builds []plan.Build) (names []string) {
	for _, b := range builds {
		names = append(names, b.Name)
	}
	return names
}

// eachIndex goes on past an index that fails.
func eachIndex(ctx context.Context, names []string, job func(i int) (engine.Described, error)) (Result, error) {
	result := Result{Figures: map[string]int64{}, IndexErrors: map[string]error{}, Described: map[string]plan.Described{}}
	for i, name := range names {
		told, err := job(i)
		switch {
		case err == nil:
			result.Described[name] = plan.Described{Type: told.Type, Params: told.Params, Segment: told.Segment}
		case endsStep(ctx, err):
			return result, err
		default:
			result.IndexErrors[name] = err
		}
	}
	return result, nil
}

func createIndex(ctx context.Context, t Target, b plan.Build) (engine.Described, error) {
	var machine engine.Machine
	if b.Parts == 0 && !b.Empty {
		var err error
		machine, err = t.Engine.MachineFor(ctx, t.at(t.Snapshot))
		if err != nil {
			return engine.Described{}, err
		}
	}
	layout := b.Layout(t.Snapshot, plan.Machine(machine))
	return t.Engine.CreateIndex(ctx, t.at(t.Snapshot), engine.Index{
		Name: b.Name, Column: b.Column, Type: b.Type, Params: b.Params,
		Parts: layout.Parts, Keep: b.Keep, Training: (*engine.Training)(layout.Training),
	})
}
