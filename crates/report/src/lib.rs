//! What toolspool saved, as numbers and as one HTML page.
