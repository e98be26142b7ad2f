// The manual page and the shell's completion, both from the grammar.
#include "cli/grammar.h"

namespace hsareplay::cli {
namespace {

std::string roffText(const std::string& text) {
  std::string escaped = "\\&";
  for (const char c : text)
    escaped += c == '\\'   ? "\\e"
               : c == '-'  ? "\\-"
               : c == '\'' ? "\\(aq"
               : c == '\n' ? "\n.br\n\\&"
                           : std::string(1, c);
  return escaped + '\n';
}

// "a b" for an option whose values are a or b.
std::string choicesOf(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const std::size_t open = type.find('{');
  std::string choices = open == std::string::npos ? "" : type.substr(open + 1, type.find('}') - open - 1);
  std::ranges::replace(choices, ',', ' ');
  return choices;
}

std::string usageOf(const CLI::Option& option) {
  std::string value = choicesOf(option);
  std::ranges::replace(value, ' ', '|');
  if (value.empty() && option.get_expected_max() > 0)
    value = option.get_type_name().substr(0, option.get_type_name().find(':'));
  return option.get_positional() ? value : option.get_name(false, true) + (value.empty() ? "" : ' ' + value);
}

}  // namespace

std::string manualPage(const CLI::App& app) {
  std::string page = ".TH HSAREPLAY 1 \"\" \"hsareplay " HSAREPLAY_VERSION
                     "\"\n.SH NAME\nhsareplay \\- record, replay and test harness for AMD's HSA runtime\n.SH "
                     "SYNOPSIS\n.B hsareplay\nVERB [OPTIONS] [ARGUMENTS]\n.SH DESCRIPTION\n" +
                     roffText(app.get_description()) +
                     "On the mock, kernels compute nothing, unless --from or --host-kernels gives them "
                     "results.\n.SH VERBS\n";
  for (const CLI::App* verb : app.get_subcommands({})) {
    page += ".SS " + verb->get_name() + '\n' + roffText(verb->get_description() + '.');
    for (const CLI::Option* option : verb->get_options()) {
      if (option != verb->get_help_ptr())
        page += ".TP\n" + roffText(usageOf(*option)) + roffText(option->get_description());
    }
    page += ".PP\n" + roffText(verb->get_footer());
  }
  return page +
         ".SH EXIT STATUS\n0 if all is well, 1 for a finding, and 2 for bad usage or unreadable "
         "input.\nrecord and run pass on their command's status, and give 124 for a hang.\n.SH SEE ALSO\nThe "
         "manual in share/doc/hsareplay.\n";
}

std::string bashCompletion(const CLI::App& app) {
  std::string verbs;
  std::string values;
  std::string options;
  for (const CLI::App* verb : app.get_subcommands({})) {
    verbs += verb->get_name() + ' ';
    options += "      " + verb->get_name() + ") words='";
    for (const CLI::Option* option : verb->get_options()) {
      for (const std::string& name : option->get_lnames()) {
        options += "--" + name + ' ';
        if (const std::string choices = choicesOf(*option); !choices.empty())
          values.append("    " + verb->get_name())
              .append(":--" + name)
              .append(") words='" + choices + "' ;;\n");
      }
    }
    options += "' ;;\n";
  }
  return R"(# Completion of hsareplay for bash, and for zsh after bashcompinit. Anything else is a file's name.
_hsareplay() {
  local word=${COMP_WORDS[COMP_CWORD]} words=
  [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " != *' -- '* ]] || return 0
  case ${COMP_WORDS[1]}:${COMP_WORDS[COMP_CWORD - 1]} in
)" + values +
         R"(  esac
  if ((COMP_CWORD == 1)); then
    words=')" +
         verbs + R"(--help --version'
  elif [[ -z $words && $word == -* ]]; then
    case ${COMP_WORDS[1]} in
)" + options +
         R"(    esac
  fi
  # shellcheck disable=SC2207
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -o bashdefault -F _hsareplay hsareplay
)";
}

}  // namespace hsareplay::cli
