#include "pointkit/error.h"

#include <algorithm>

namespace pointkit {

Fault::Fault(const std::string& message) {
  const std::size_t colon = message.find(": ");
  const bool has_operator = colon != std::string::npos && message.find(' ') > colon;
  auto fields = std::make_shared<Fields>();
  fields->operation = message.substr(0, has_operator ? colon : 0);
  fields->parts.emplace_back();
  for (const char letter : message.substr(has_operator ? colon + 2 : 0)) {
    if (letter == '`') {
      fields->parts.emplace_back();
    } else {
      fields->parts.back() += letter;
    }
  }
  fields_ = std::move(fields);
}

std::string Fault::unmarked(std::string message) {
  std::erase(message, '`');
  return message;
}

}  // namespace pointkit
