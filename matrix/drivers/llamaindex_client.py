"""Ingests and queries through LlamaIndex's LanceDB store, as its manual shows."""

import hashlib

from llama_index.core import VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.schema import NodeRelationship, RelatedNodeInfo, TextNode
from llama_index.vector_stores.lancedb import LanceDBVectorStore
from protocol import Step, serve


class HashEmbedding(BaseEmbedding):
    """Gives equal texts equal vectors, with no model."""

    def _get_text_embedding(self, text: str) -> list[float]:
        return [float(byte) for byte in hashlib.sha256(text.encode()).digest()[:8]]

    def _get_query_embedding(self, query: str) -> list[float]:
        return self._get_text_embedding(query)

    async def _aget_query_embedding(self, query: str) -> list[float]:
        return self._get_text_embedding(query)


indices: dict[str, VectorStoreIndex] = {}


def nodes(step: Step) -> list[TextNode]:
    result = []
    for row in step["rows"]:
        source = {NodeRelationship.SOURCE: RelatedNodeInfo(node_id=f"doc{row['id']}")}
        result.append(TextNode(id_=str(row["id"]), text=row["text"], relationships=source))
    return result


def run(step: Step) -> list[str]:
    if step["op"] == "create":
        store = LanceDBVectorStore(uri=step["dir"], table_name="t", query_type="hybrid")
        indices[step["dir"]] = VectorStoreIndex.from_vector_store(store, HashEmbedding())
    index = indices[step["dir"]]
    match step["op"]:
        case "create" | "add":
            index.insert_nodes(nodes(step))
            return []
        case "hybrid":
            hits = index.as_retriever(similarity_top_k=5).retrieve(step["text"])
            return [hit.node_id for hit in hits]
        case _:
            raise NotImplementedError(step["op"])


serve(run)
