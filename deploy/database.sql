-- It runs once, on an empty volume. The hub's role is no superuser.
\getenv password HUB_PASSWORD
CREATE ROLE hub LOGIN PASSWORD :'password';
CREATE DATABASE provevi OWNER hub ENCODING 'UTF8';
