"""pandas, and the tables that are spelled like it."""

from unstall.frameworks.schema import names

LOCATORS = names("loc iloc at iat ix")
SIGNS_OF_A_TABLE = LOCATORS | names(
    "iterrows itertuples groupby columns dropna fillna reset_index set_index sort_values "
    "sort_index value_counts drop_duplicates to_csv to_frame nunique isnull notnull isna notna "
    "rolling pivot pivot_table applymap"
)
"""Attributes that only a table or a column has."""
LEAVE_THE_TABLE = names(
    "values to_numpy tolist to_list to_dict shape size item empty name dtype dtypes unique "
    "iterrows itertuples items keys sum mean min max std count nunique any all columns"
)
"""What they give is no table, or need not be one."""
CALL_BACK = names("apply map applymap progress_apply transform agg aggregate")
GROUPERS = names("groupby rolling expanding resample")
REWRITE_ALL = names("update merge join drop insert assign combine_first replace reindex")
"""They align or copy the whole table, however small the change."""
