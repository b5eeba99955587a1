"""Our .proto against the one compiled into the published Java API."""

import re
import struct
import zipfile

from google.protobuf.descriptor_pb2 import FileDescriptorProto

from frontierbolt.client.stubs import urlfrontier_pb2 as pb
from frontierbolt.storm.local.jars import resolve

ADDED_IN_2_6 = {
    "URLFrontier.PutDiscovered",
    "URLFrontier.PurgeURLs",
    "DiscoveredBatch",
    "DiscoveredBatch.ID",
    "DiscoveredBatch.items",
    "BatchAck",
    "BatchAck.ID",
    "BatchAck.statuses",
    "PurgeUrlParams",
    "PurgeUrlParams.key",
    "PurgeUrlParams.crawlID",
    "PurgeUrlParams.days",
    "URLItem.creation_date",
    "CrawlLimitParams.local",
}


def descriptor_in(jar):
    """protoc leaves the descriptor in the outer class as a string, one character a byte."""
    with zipfile.ZipFile(jar) as archive:
        code = archive.read("crawlercommons/urlfrontier/Urlfrontier.class")
    start = re.search(rb"\n.urlfrontier\.proto\x12", code, re.DOTALL).start()
    (length,) = struct.unpack_from(">H", code, start - 2)
    text = code[start : start + length].replace(b"\xc0\x80", b"\0").decode()  # Java's UTF-8
    return FileDescriptorProto.FromString(text.encode("latin-1"))


def declarations(file):
    """Everything that shows on the wire or in JSON, by name, whatever its order in the file."""
    found = {"": (file.syntax, file.package, file.options.java_package)}
    for service in file.service:
        for rpc in service.method:
            streams = (rpc.client_streaming, rpc.server_streaming)
            found[f"{service.name}.{rpc.name}"] = (rpc.input_type, rpc.output_type, streams)

    def add(name, message):
        found[name] = message.options.map_entry
        for field in message.field:
            oneof = field.HasField("oneof_index") and message.oneof_decl[field.oneof_index].name
            kind = (field.label, field.type, field.type_name)
            found[f"{name}.{field.name}"] = (field.number, kind, oneof)
        for enum in message.enum_type:
            found[f"{name}.{enum.name}"] = {value.name: value.number for value in enum.value}
        for nested in message.nested_type:
            add(f"{name}.{nested.name}", nested)

    for message in file.message_type:
        add(message.name, message)
    return found


def test_our_schema_is_that_of_2_5_and_the_additions_of_2_6():
    (jar,) = resolve("com.github.crawler-commons:urlfrontier-API:2.5", alone=True)
    published = declarations(descriptor_in(jar))
    ours = declarations(FileDescriptorProto.FromString(pb.DESCRIPTOR.serialized_pb))

    assert {name: ours.get(name) for name in published} == published
    assert ours.keys() - published.keys() == ADDED_IN_2_6
