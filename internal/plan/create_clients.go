package plan

import (
	"fmt"

	"lancekeeper/internal/lance"
)

// suitClients adapts a build to the table's older clients, and notes how. Where
// that cannot be done, it says why.
func (p *planner) suitClients(b *Build) (note, problem string) {
	if !p.Engine.Writes(lance.Family(b.Type)) {
		return "", fmt.Sprintf("Lance %s can lose rows when it writes this type; upgrade the application", p.Engine.Line())
	}
	if p.hidesRows(b.Type, b.Column) {
		return "", fmt.Sprintf("Lance %s finds no row through this type on such a column; choose btree", p.Engine.Line())
	}
	if p.Table.StableRowIDs() && !p.Engine.BuildsOnStableIDs(lance.Family(b.Type)) || p.missesUpserts(b.Column) {
		return "", fmt.Sprintf("Lance %s gets this type wrong on stable row ids; upgrade the application", p.Engine.Line())
	}
	problem = p.locksOutClients(b)
	if problem != "" {
		return "", problem
	}
	switch b.Type {
	case lance.ZoneMap:
		// Seeds set a flag that keeps even readers out, and those leave no trace.
		_, given := b.Params["use_seeds"]
		if !given && !p.clientsHave(lance.NewZoneMaps) {
			b.Params["use_seeds"] = false
		}
		return "", p.clientsNeed(lance.NewZoneMaps, "would ignore this zonemap")
	case "ivf_rq":
		if !p.Engine.Has(lance.FiltersRQ) {
			return "", fmt.Sprintf("Lance %s misses rows of this type under a prefilter or beside deleted rows; choose another",
				p.Engine.Line())
		}
	case "ivf_hnsw_rq":
		if !p.Engine.Has(lance.GraphRQ) {
			return "", fmt.Sprintf("this type needs an application on Lance %d or later; choose another", lance.GraphRQ.Since())
		}
		return "", p.clientsNeed(lance.GraphRQ, "would ignore this type")
	case lance.FullText:
		return p.suitTextClients(b)
	}
	return "", ""
}

// clientsNeed says what a client without a feature would suffer from an engine that has it, or "".
func (p *planner) clientsNeed(f lance.Feature, harm string) string {
	why := p.everLacked(f)
	if why == "" || !p.Engine.Has(f) {
		return ""
	}
	return fmt.Sprintf("%s, and clients before %d %s; set oldest_client: %[2]d once there are none", why, f.Since(), harm)
}

func (p *planner) locksOutClients(b *Build) string {
	if !p.Table.StableRowIDs() || p.Table.RowAddressIndices() || b.Type == lance.FullText || lance.Family(b.Type) == lance.Vector {
		return ""
	}
	written := lance.NewStableFormats
	if p.Engine.Has(lance.RowAddressIndices) {
		written = lance.RowAddressIndices
	}
	problem := p.clientsNeed(written, "could be locked out of a table with stable row ids")
	// An index in the older format is the trace of an older client.
	for _, x := range p.Table.Indices {
		if problem == "" && lance.HoldsRowIDs(x.Type) {
			problem = p.frozen(x)
		}
	}
	return problem
}

func (p *planner) suitTextClients(b *Build) (note, problem string) {
	tokenizer := b.Params["base_tokenizer"]
	if tokenizer == "code" || tokenizer == "icu/split" || lance.ParamText(b.Params["block_size"]) == "256" {
		problem = p.clientsNeed(lance.ThirdTextFormat, "cannot use this tokenizer or block size")
	}
	if problem != "" {
		return "", problem
	}
	if !p.Engine.Has(lance.LongStopWords) { // no client is older than its formats and its list
		return "", ""
	}
	if p.everLacked(lance.SecondTextFormat) != "" {
		b.Params["format_version"] = 1
	}
	return p.suitStopWords(b)
}

// suitStopWords keeps a full-text index from relying on a built-in list that
// its clients do not share: they would search in vain for words that we left out.
func (p *planner) suitStopWords(b *Build) (note, problem string) {
	list := lance.LongStopWords
	if p.Engine.Has(lance.RevisedStopWords) {
		list = lance.RevisedStopWords
	}
	removes, chosen := b.Params["remove_stop_words"].(bool)
	if !chosen {
		removes = b.Params["base_tokenizer"] != "ngram" && b.Params["base_tokenizer"] != "code"
	}
	_, listed := b.Params["custom_stop_words"]
	language, foreign := b.Params["language"]
	why := p.everLacked(list)
	switch {
	case listed || !removes || why == "":
		return "", ""
	case !foreign || language == "English":
		b.Params["custom_stop_words"] = lance.ShortStopWords
		return "with a stored list of stop words, since " + why, ""
	case !chosen:
		b.Params["remove_stop_words"] = false
		return "keeping stop words, since " + why, ""
	}
	return "", why + ", and its built-in stop words differ from the engine's; list custom_stop_words, or set remove_stop_words: false"
}
