#include "os/formats/yaml.h"

#include <fmt/core.h>
#include <yaml.h>

#include <algorithm>
#include <span>

namespace hsareplay {

void YamlDocument::Delete::operator()(yaml_document_s* document) const {
  yaml_document_delete(document);
  delete document;
}

YamlDocument::YamlDocument(std::string_view text, std::string path) : path_(std::move(path)) {
  yaml_parser_t parser;
  if (yaml_parser_initialize(&parser) == 0) throw std::bad_alloc();
  const std::unique_ptr<yaml_parser_t, void (*)(yaml_parser_t*)> owner(&parser, yaml_parser_delete);
  yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text.data()), text.size());
  const auto next = [&] {
    auto document = std::make_unique<yaml_document_t>();
    if (yaml_parser_load(&parser, document.get()) != 0) return Nodes(document.release());
    // Of a bad character, the library knows only the offset.
    const std::size_t linesBefore = parser.error == YAML_READER_ERROR
                                        ? std::ranges::count(text.substr(0, parser.problem_offset), '\n')
                                        : parser.problem_mark.line;
    throw Error(fmt::format("{}:{}: this is neither YAML nor JSON: {}", path_, linesBefore + 1,
                            parser.problem != nullptr ? parser.problem : "it is too large"));
  };
  nodes_ = next();
  if (yaml_document_get_root_node(nodes_.get()) == nullptr) throw Error(path_ + " is empty");
  const Nodes second = next();
  const yaml_node_t* more = yaml_document_get_root_node(second.get());
  if (more != nullptr && (more->type != YAML_SCALAR_NODE || more->data.scalar.length > 0))
    throw Error(fmt::format("{}:{}: a second document starts here, and the file may hold only one", path_,
                            more->start_mark.line + 1));
}

YamlNode::YamlNode(const YamlDocument& document, int index)
    : document_(&document), node_(yaml_document_get_node(document.nodes_.get(), index)) {}

bool YamlNode::isMapping() const { return node_->type == YAML_MAPPING_NODE; }

bool YamlNode::isSequence() const { return node_->type == YAML_SEQUENCE_NODE; }

bool YamlNode::isNull() const {
  constexpr std::string_view kNulls[] = {"", "~", "null", "Null", "NULL"};
  return node_->type == YAML_SCALAR_NODE && node_->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
         std::ranges::count(kNulls, text()) > 0;
}

std::string_view YamlNode::text() const {
  if (node_->type != YAML_SCALAR_NODE)
    throw error(isMapping() ? "a single value belongs here, not keys with values"
                            : "a single value belongs here, not a list");
  return {reinterpret_cast<const char*>(node_->data.scalar.value), node_->data.scalar.length};
}

std::vector<YamlNode> YamlNode::items() const {
  std::vector<YamlNode> all;
  if (isSequence()) {
    const auto& stack = node_->data.sequence.items;
    for (const int item : std::span(stack.start, stack.top)) all.emplace_back(*document_, item);
  } else if (!isNull()) {
    all.push_back(*this);
  }
  return all;
}

std::vector<std::pair<YamlNode, YamlNode>> YamlNode::entries() const {
  std::vector<std::pair<YamlNode, YamlNode>> all;
  std::vector<YamlNode> mappings{*this};
  for (std::size_t i = 0; i < mappings.size(); ++i) {
    if (!mappings[i].isMapping()) throw mappings[i].error("keys with values belong here");
    const auto& stack = mappings[i].node_->data.mapping.pairs;
    for (const yaml_node_pair_t& pair : std::span(stack.start, stack.top)) {
      const YamlNode key(*document_, pair.key);
      const YamlNode value(*document_, pair.value);
      if (key.text() != "<<") {
        all.emplace_back(key, value);
        continue;
      }
      // An alias can name the mapping that holds it.
      for (const YamlNode& merged : value.items()) {
        if (std::ranges::count(mappings, merged.node_, &YamlNode::node_) == 0) mappings.push_back(merged);
      }
    }
  }
  return all;
}

std::optional<YamlNode> YamlNode::find(std::string_view key) const {
  const auto& own = node_->data.mapping.pairs;
  std::optional<YamlNode> found;
  for (const auto& [name, value] : entries()) {
    if (name.text() != key) continue;
    if (!found) {
      found = value;
    } else if (std::any_of(own.start, own.top, [&, node = name.node_](const yaml_node_pair_t& pair) {
                 return YamlNode(*document_, pair.key).node_ == node;
               })) {
      throw name.error(fmt::format("'{}' is given twice", key));
    }
  }
  return found && !found->isNull() ? found : std::nullopt;
}

YamlNode YamlNode::at(std::string_view key) const {
  const std::optional<YamlNode> found = find(key);
  if (!found) throw error(fmt::format("'{}' is missing", key));
  return *found;
}

std::string YamlNode::place() const {
  return fmt::format("{}:{}", document_->path_, node_->start_mark.line + 1);
}

Error YamlNode::error(std::string_view message) const {
  return Error(fmt::format("{}: {}", place(), message));
}

}  // namespace hsareplay
