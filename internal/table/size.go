package table

import (
	"context"
	"fmt"
	"slices"
	"time"

	"lancekeeper/internal/store"
)

const (
	// fewSidecars are listed one by one in a bucket, and more in one walk of their parent.
	fewSidecars = 4

	// A count of managed blobs stands for this many times as long as it took. A quick one is always repeated.
	countLifetime = 100
	quickCount    = 100 * time.Millisecond
)

// managedBlobs is the last count of the payloads that belong to no data file.
type managedBlobs struct {
	dirs    []place
	bytes   int64
	expires time.Time
	// oldest is the first retained version. A prune changes it, and may remove dirs.
	oldest uint64
}

// size measures what the manifest does not record: blob payloads, and the data
// files of old writers. A file that is missing or cannot be placed counts as
// empty here, and Faults reports it.
func (t *Table) size(ctx context.Context, s *Snapshot) error {
	survey := t.survey()
	locator := t.locator()
	// owners has the fragment of each data file that is looked at.
	var owners []*Fragment
	var files []namedFile
	for i := range s.Fragments {
		fragment := &s.Fragments[i]
		if !fragment.unsized && !s.blobColumns {
			continue
		}
		list := locator.list(&s.Manifest)
		list.addFragment(fragment.raw)
		for _, f := range list.files {
			if f.kind == columnFile {
				owners = append(owners, fragment)
				files = append(files, f)
			}
		}
	}
	for i, f := range files {
		if f.size == 0 {
			size, _, err := survey.size(ctx, f)
			if err != nil {
				return fmt.Errorf("measuring a data file: %w", err)
			}
			owners[i].Bytes += size
		}
	}
	if !s.blobColumns {
		return nil
	}
	err := t.measureSidecars(ctx, survey, files)
	if err == nil && s.managedBlobs() {
		err = t.measureManaged(ctx, survey, s)
	}
	if err != nil {
		return fmt.Errorf("measuring blob payloads: %w", err)
	}
	for i, f := range files {
		found := t.sidecars[f.sidecar()]
		owners[i].Payloads += found.bytes
		owners[i].Bytes += found.bytes
		if f.root != "" {
			s.payloadsElsewhere += found.bytes
		}
		if found.bytes > 0 || !found.changed.IsZero() {
			s.payloadDirs = append(s.payloadDirs, f.sidecar())
		}
	}
	return nil
}

// measureSidecars brings t.sidecars up to date. Payloads are complete before
// their data file is committed, so each directory is measured once, and on a
// local disk again when it changes.
func (t *Table) measureSidecars(ctx context.Context, survey *survey, files []namedFile) error {
	sidecars := make(map[place]sidecar, len(files))
	var stale []place
	for _, f := range files {
		dir := f.sidecar()
		known, measured := t.sidecars[dir]
		files := t.storeOf(dir)
		if !store.Remote(files.URI()) {
			entry, err := files.Stat(ctx, dir.name)
			if err != nil && !absent(err) {
				return err
			}
			measured = measured && entry.ModTime.Equal(known.changed)
			known.changed = entry.ModTime
		}
		sidecars[dir] = known
		if !measured {
			stale = append(stale, dir)
		}
	}
	for _, dir := range stale {
		if len(stale) > fewSidecars {
			_, err := survey.walk(ctx, dir.parent())
			if err != nil {
				return err
			}
		}
		names, err := survey.names(ctx, dir)
		if err != nil {
			return err
		}
		known := sidecars[dir]
		known.last = max(known.last, lastPayload(payloadNumbers(names)))
		known.bytes, err = survey.bytes(ctx, dir, names)
		if err != nil {
			return err
		}
		sidecars[dir] = known
	}
	t.sidecars = sidecars
	return nil
}

// measureManaged counts all that could be a managed blob of s.
func (t *Table) measureManaged(ctx context.Context, survey *survey, s *Snapshot) error {
	start := time.Now()
	if start.After(t.managed.expires) || t.managed.oldest != s.Versions[0].Number {
		dirs, err := t.managedDirs(ctx, s)
		if err != nil {
			return err
		}
		count := managedBlobs{oldest: s.Versions[0].Number}
		for _, dir := range dirs {
			names, err := survey.names(ctx, dir)
			if err != nil {
				return err
			}
			bytes, err := survey.bytes(ctx, dir, names)
			if err != nil {
				return err
			}
			if bytes > 0 {
				count.dirs = append(count.dirs, dir)
				count.bytes += bytes
			}
		}
		took := time.Since(start)
		if took > quickCount {
			count.expires = time.Now().Add(countLifetime * took)
		}
		t.managed = count
	}
	s.managedBytes = t.managed.bytes
	s.payloadDirs = append(s.payloadDirs, t.managed.dirs...)
	return nil
}

// managedDirs returns each base's directory of managed blobs, and the table's
// sidecar directories that no fragment owns: a compaction leaves those in use.
func (t *Table) managedDirs(ctx context.Context, s *Snapshot) ([]place, error) {
	locator := t.locator()
	dirs := []place{locator.follow(place{name: blobsDir})}
	for _, b := range s.bases {
		dir, err := locator.base(b)
		if err == nil && dir != (place{}) {
			dirs = append(dirs, locator.follow(dir.join(blobsDir)))
		}
	}
	data := locator.follow(place{name: dataDir})
	err := t.storeOf(data).List(ctx, data.name, func(e store.Entry) {
		_, owned := t.sidecars[data.join(e.Name)]
		if e.IsDir && !owned && !slices.Contains(s.BasePaths, s.URI+"/"+dataDir+"/"+e.Name) {
			dirs = append(dirs, data.join(e.Name))
		}
	})
	if absent(err) {
		return dirs, nil
	}
	return dirs, err
}
