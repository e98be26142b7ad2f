// How agents are set up. They read environment variables, so that they work without the hsareplay command.
// The command has an option for each variable.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

namespace hsareplay::agents {

struct Setting {
  enum Kind : std::uint8_t { Flag, Time, Count, File, NameOrFile, Text };

  const char* option;
  const char* variable;
  Kind kind;
  const char* help;
};

// The options on the command line, by their names. A flag's value is "1".
using OptionValues = std::map<std::string, std::string>;

// Calls `apply` for each setting that has a value. An option outranks its variable. If `apply` throws Error,
// the name of the option or variable is put in front of the message.
void forEachValue(std::span<const Setting> settings, const OptionValues& options,
                  const std::function<void(std::string_view option, const char* value)>& apply);

// A group of settings lists them in `kAll`, and takes each one's value in `apply`. Throws Error.
template <class Group>
Group readSettings(const OptionValues& options = {}) {
  Group group;
  forEachValue(Group::kAll, options, std::bind_front(&Group::apply, &group));
  return group;
}

// Takes 1, true, yes, on and their opposites. Throws Error.
bool parseSwitch(const char* value);

}  // namespace hsareplay::agents
