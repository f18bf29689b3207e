# How text is sorted and dates are read: as the study's author had it, on every machine.

try_locale <- function(category, names) {
  for (name in names) if (nzchar(suppressWarnings(Sys.setlocale(category, name)))) return(name)
  NULL
}

utf8_locales <- c("C.UTF-8", "en_US.UTF-8")

# ICU has its own rules for every language, so a collation by ICU needs no locale on the worker.
current_collation <- function() {
  "a" < "B" # R chooses its collator at the first comparison.
  icu <- if (capabilities("ICU")) icuGetCollate() else "ICU not in use"
  name <- Sys.getlocale("LC_COLLATE")
  if (!icu %in% c("ICU not in use", "unknown", "ASCII")) paste("ICU", icu)
  else if (icu == "ASCII" || grepl("^(C|POSIX)([.]|$)", name)) "C"
  else name
}

# English dates are read alike in every English locale, and every machine has "C".
current_locale <- function() {
  is_english <- identical(format(ISOdate(2000, 1:12, 1), "%B"), month.name)
  list(collation = current_collation(), dates = if (is_english) "C" else Sys.getlocale("LC_TIME"))
}

require_locale <- function(category, name) {
  if (is.null(try_locale(category, name))) {
    refuse("It was registered with ", category, "=", name, ", a locale that this machine lacks. Install it.")
  }
  do.call(Sys.setenv, structure(list(name), names = category))
}

set_collation <- function(collation) {
  if (startsWith(collation, "ICU ")) {
    if (!capabilities("ICU")) refuse("It was registered to sort text by ", collation, ", but this R has no ICU.")
    require_locale("LC_COLLATE", c(try_locale("LC_COLLATE", utf8_locales), "C")[[1]])
    icuSetCollate(locale = substring(collation, 5))
  } else {
    require_locale("LC_COLLATE", collation)
    if (collation != "C" && capabilities("ICU")) icuSetCollate(locale = "none")
  }
}

# A study that was stored by itcq 0.1.0 has an empty locale, and sorts by code point.
impose_locale <- function(locale) {
  force(locale)
  # LC_ALL would overrule the variables that are set below, for R's collator and for what R starts.
  if (nzchar(Sys.getenv("LC_ALL"))) Sys.setenv(LANG = Sys.getenv("LC_ALL"), LC_ALL = "")
  if (!l10n_info()[["UTF-8"]]) try_locale("LC_CTYPE", utf8_locales)
  set_collation(if (length(locale)) locale$collation else "C")
  if (length(locale)) require_locale("LC_TIME", locale$dates)
}
