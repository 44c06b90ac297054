# Records R's trees for everyday formulas: Rscript tests/formula/trees.R, from the top folder.
library(rpart)
library(jsonlite)
lowbwt <- read.csv("datasets/lowbwt.csv")
lowbwt$race <- factor(lowbwt$race, c("white", "black", "other"))

formulas <- c(
  'ifelse(bwt < 2500, "low", "normal") ~ age + lwt + smoke',
  'factor(low, labels = c("no", "yes")) ~ age + lwt',
  "factor(ftv, levels = 0:6, ordered = TRUE) ~ age + lwt",
  "cut(bwt, breaks = c(0, 2500, 3500, Inf)) ~ age + lwt",
  "bwt ~ cut(age, 3) + as.numeric(race)",
  'bwt ~ I(race %in% c("black", "other")) + lwt',
  'bwt ~ relevel(race, ref = "other") + interaction(ht, smoke)',
  "bwt ~ (ptl > 0) + I(age > 20 & smoke == 1) + I(!is.na(age))",
  "bwt ~ I(2 * lwt %% 10) + I(age %/% 10)",
  "bwt ~ I(lwt / mean(lwt)) + I(age > median(age))",
  "log(bwt) ~ cut(lwt, quantile(lwt, 0:4 / 4), include.lowest = TRUE) + scale(age)",
  "as.factor(low) ~ . - bwt - Category - (ftv + ui)",
  "bwt ~ addNA(ifelse(ftv == 0, NA, pmin(ftv, 2))) + as.ordered(race) + as.integer(lwt / 20)",
  "I(bwt / 1000) ~ factor(smoke, levels = 1:0, labels = c('yes', 'no')) + round(lwt, -1)"
)

record <- function(formula) {
  frame <- rpart(as.formula(formula), lowbwt, xval = 0)$frame
  lapply(c(list(node = as.integer(rownames(frame))), frame[c("n", "dev", "yval")]), I)
}
trees <- toJSON(sapply(formulas, record, simplify = FALSE), digits = NA)
writeLines(trees, "tests/formula/trees.json")
