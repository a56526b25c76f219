# Writes the two public data sets beside this script: run `Rscript build.R` in this folder.
#
# German credit: Hofmann, H. (1994), Statlog (German Credit Data), UCI Machine Learning Repository,
#   doi:10.24432/C5NC77, CC BY 4.0. Taken from caret, with its one-hot columns collapsed and the
#   levels worded as in Hofmann's description. Column names follow Zumel and Mount,
#   Practical Data Science with R.
# Iris: Anderson, E. (1935) and Fisher, R. A. (1936), as R has it.

data(GermanCredit, package = "caret")

# The labels are in the order of caret's columns.
collapse <- function(prefix, ...) {
  columns <- GermanCredit[startsWith(names(GermanCredit), paste0(prefix, "."))]
  stopifnot(ncol(columns) == ...length(), rowSums(columns) == 1)
  c(...)[max.col(columns)]
}

credit <- with(GermanCredit, data.frame(
  Status.of.existing.checking.account = collapse(
    "CheckingAccountStatus", "... < 0 DM", "0 <= ... < 200 DM",
    "... >= 200 DM / salary assignments for at least 1 year", "no checking account"
  ),
  Duration.in.month = Duration,
  Credit.history = collapse(
    "CreditHistory", "no credits taken/all credits paid back duly",
    "all credits at this bank paid back duly", "existing credits paid back duly till now",
    "delay in paying off in the past", "critical account/other credits existing (not at this bank)"
  ),
  Purpose = collapse(
    "Purpose", "car (new)", "car (used)", "furniture/equipment", "radio/television",
    "domestic appliances", "repairs", "education", "vacation", "retraining", "business", "others"
  ),
  Credit.amount = Amount,
  Savings.account.bonds = collapse(
    "SavingsAccountBonds", "... < 100 DM", "100 <= ... < 500 DM", "500 <= ... < 1000 DM",
    ".. >= 1000 DM", "unknown/ no savings account"
  ),
  Present.employment.since = collapse(
    "EmploymentDuration", "... < 1 year", "1 <= ... < 4 years", "4 <= ... < 7 years",
    ".. >= 7 years", "unemployed"
  ),
  Installment.rate.in.percentage.of.disposable.income = InstallmentRatePercentage,
  Personal.status.and.sex = collapse(
    "Personal", "male : divorced/separated", "female : divorced/separated/married",
    "male : single", "male : married/widowed", "female : single"
  ),
  Other.debtors.guarantors = collapse(
    "OtherDebtorsGuarantors", "none", "co-applicant", "guarantor"
  ),
  Present.residence.since = ResidenceDuration,
  Property = collapse(
    "Property", "real estate", "if not A121 : building society savings agreement/life insurance",
    "if not A121/A122 : car or other, not in attribute 6", "unknown / no property"
  ),
  Age.in.years = Age,
  Other.installment.plans = collapse("OtherInstallmentPlans", "bank", "stores", "none"),
  Housing = collapse("Housing", "rent", "own", "for free"),
  Number.of.existing.credits.at.this.bank = NumberExistingCredits,
  Job = collapse(
    "Job", "unemployed/ unskilled - non-resident", "unskilled - resident",
    "skilled employee / official", "management/ self-employed/highly qualified employee/ officer"
  ),
  Number.of.people.being.liable.to.provide.maintenance.for = NumberPeopleMaintenance,
  Telephone = ifelse(Telephone == 1, "none", "yes, registered under the customers name"),
  foreign.worker = ifelse(ForeignWorker == 1, "yes", "no"),
  Good.Loan = paste0(Class, "Loan")
))

write.csv(credit, gzfile("german_credit.csv.gz"), row.names = FALSE)
write.csv(iris, gzfile("iris.csv.gz"), row.names = FALSE)
