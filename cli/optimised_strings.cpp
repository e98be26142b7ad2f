// Of each inline function, the linker keeps the first copy that it sees. These come before the grammar's,
// which are not optimised.
#include <string>

template class std::basic_string<char>;
