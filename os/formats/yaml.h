// YAML files, and JSON files, which are YAML too. Every error names the file and the line.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/error.h"

struct yaml_document_s;
struct yaml_node_s;

namespace hsareplay {

class YamlDocument;

// It is valid as long as its document. The functions that expect a kind of node throw Error for another kind.
class YamlNode {
 public:
  YamlNode(const YamlDocument& document, int index);

  bool isMapping() const;
  bool isSequence() const;
  bool isNull() const;

  std::string_view text() const;
  // A sequence's items. A null has none, and any other node is its own only item.
  std::vector<YamlNode> items() const;
  // A mapping's keys and values, followed by those that it merges with "<<".
  std::vector<std::pair<YamlNode, YamlNode>> entries() const;
  // Nothing if the key is missing or its value is null.
  std::optional<YamlNode> find(std::string_view key) const;
  YamlNode at(std::string_view key) const;

  // "file.yaml:3"
  std::string place() const;
  Error error(std::string_view message) const;

 private:
  const YamlDocument* document_;
  const yaml_node_s* node_;
};

class YamlDocument {
 public:
  // `path` is for messages. Throws Error, also for an empty text and for one with several documents.
  YamlDocument(std::string_view text, std::string path);
  YamlDocument(const YamlDocument&) = delete;
  YamlDocument& operator=(const YamlDocument&) = delete;

  YamlNode root() const { return {*this, 1}; }

 private:
  friend class YamlNode;
  struct Delete {
    void operator()(yaml_document_s* document) const;
  };
  using Nodes = std::unique_ptr<yaml_document_s, Delete>;

  std::string path_;
  Nodes nodes_;
};

}  // namespace hsareplay
