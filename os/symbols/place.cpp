#include "os/symbols/place.h"

namespace hsareplay {

Place placeAt(const Symbolizer& symbols, Word returnAddress) {
  // The call is the instruction before the return address.
  const Word call = returnAddress - 1;
  const Symbolizer::Symbol symbol = symbols.symbolAt(call);
  if (symbol.module.empty()) return {returnAddress};
  const std::string module = fileNameOf(symbol.module);
  Place place{returnAddress, module.substr(0, module.rfind(" (deleted)")), symbols.buildIdAt(call),
              symbol.offset + 1};
  // Where they are installed, the C library's line tables take longer to read than most runs last.
  place.sources = isSystemModule(module) ? std::vector<Symbolizer::SourceFrame>{{symbol.name, {}}}
                                         : symbols.sourceAt(call);
  return place;
}

}  // namespace hsareplay
